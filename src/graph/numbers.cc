#include "graph/numbers.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "graph/range.h"

namespace kirsch::core {
namespace {

__extension__ using Wide = __int128;

// The interpreter has its own arithmetic, since it is the reference that this is checked against.
template <class Real>
Real floored_modulo(Real a, Real b) {
  const Real remainder = std::fmod(a, b);
  if (remainder == 0) return std::copysign(Real{0}, b);
  return (remainder < 0) == (b < 0) ? remainder : remainder + b;
}

Number integer_power(Number base, Number exponent) {
  if (std::abs(base) <= 1 || exponent > 64 || exponent < 0) return std::trunc(std::pow(base, exponent));
  Number power = 1;
  for (int left = static_cast<int>(exponent); left > 0; --left) power *= base;
  return power;
}

int shift_count(Number count) { return count < 0 || count > 128 ? 128 : static_cast<int>(count); }

// The operations that read the same for integers and floats.
template <class Real>
Real fold_ordered(Op op, Real a, Real b) {
  switch (op) {
    case Op::Add:
      return a + b;
    case Op::Subtract:
      return a - b;
    case Op::Multiply:
      return a * b;
    case Op::Negate:
      return -a;
    case Op::Abs:
      return std::abs(a);
    case Op::Minimum:
      return std::isnan(b) ? b : std::min(a, b);
    case Op::Maximum:
      return std::isnan(b) ? b : std::max(a, b);
    case Op::Relu:
      return std::max(a, Real{0});
    case Op::Sign:
      return std::isnan(a) ? a : static_cast<Real>((a > 0) - (a < 0));
    case Op::Equal:
      return a == b;
    case Op::NotEqual:
      return a != b;
    case Op::Less:
      return a < b;
    case Op::LessEqual:
      return a <= b;
    default:
      KIRSCH_UNREACHABLE();
  }
}

double fold_doubles(Op op, double a, double b) {
  switch (op) {
    case Op::Divide:
      return a / b;
    case Op::FloorDivide:
      return b == 0 ? a / b : std::round((a - floored_modulo(a, b)) / b);
    case Op::Modulo:
      return floored_modulo(a, b);
    case Op::Fmod:
      return std::fmod(a, b);
    case Op::Power:
      return std::pow(a, b);
    case Op::Sqrt:
      return std::sqrt(a);
    case Op::Rsqrt:
      return 1 / std::sqrt(a);
    case Op::Floor:
      return std::floor(a);
    case Op::Ceil:
      return std::ceil(a);
    case Op::Round:
      return std::copysign(std::isinf(a) ? a : a - std::remainder(a, 1.0), a);
    case Op::Trunc:
      return std::trunc(a);
    case Op::CopySign:
      return std::copysign(a, b);
    case Op::Hypot:
      return std::hypot(a, b);
    case Op::Exp:
      return std::exp(a);
    case Op::Expm1:
      return std::expm1(a);
    case Op::Log:
      return std::log(a);
    case Op::Log1p:
      return std::log1p(a);
    case Op::Log2:
      return std::log2(a);
    case Op::Log10:
      return std::log10(a);
    case Op::Erf:
      return std::erf(a);
    case Op::Erfc:
      return std::erfc(a);
    case Op::Exp2:
      return std::exp2(a);
    case Op::Cbrt:
      return static_cast<double>(std::cbrt(static_cast<Number>(a)));
    case Op::Sigmoid:
      return 1 / (1 + std::exp(-a));
    case Op::Gelu:
      return a == -HUGE_VAL ? -0.0 : a / 2 * std::erfc(-a / std::numbers::sqrt2);
    case Op::Sin:
      return std::sin(a);
    case Op::Cos:
      return std::cos(a);
    case Op::Tan:
      return std::tan(a);
    case Op::Arcsin:
      return std::asin(a);
    case Op::Arccos:
      return std::acos(a);
    case Op::Arctan:
      return std::atan(a);
    case Op::Arctan2:
      return std::atan2(a, b);
    case Op::Sinh:
      return std::sinh(a);
    case Op::Cosh:
      return std::cosh(a);
    case Op::Tanh:
      return std::tanh(a);
    case Op::Arcsinh:
      return std::asinh(a);
    case Op::Arccosh:
      return std::acosh(a);
    case Op::Arctanh:
      return std::atanh(a);
    default:
      return fold_ordered(op, a, b);
  }
}

Number fold_exactly(Op op, Number a, Number b) {
  const auto is_huge = [](Number value) { return !(std::abs(value) < 0x1p126); };
  const auto wide = [&](Number value) {
    if (is_huge(value)) refuse("an integer of over 126 bits cannot go into &, | or ^");
    return static_cast<Wide>(value);
  };
  switch (op) {
    case Op::FloorDivide: {
      if (b != 0 && (is_huge(a) || is_huge(b))) return std::floor(a / b);
      const Wide quotient = b == 0 ? 0 : (wide(a) - wide(floored_modulo(a, b))) / wide(b);
      return static_cast<Number>(quotient);
    }
    case Op::Modulo:
      return b == 0 ? 0 : floored_modulo(a, b);
    case Op::Fmod:
      return b == 0 ? 0 : std::fmod(a, b);
    case Op::Power:
      return integer_power(a, b);
    case Op::And:
      return static_cast<Number>(wide(a) & wide(b));
    case Op::Or:
      return static_cast<Number>(wide(a) | wide(b));
    case Op::Xor:
      return static_cast<Number>(wide(a) ^ wide(b));
    case Op::Not:
      return -a - 1;
    case Op::ShiftLeft:
      return b < 0 ? 0 : std::ldexp(a, shift_count(b));
    case Op::ShiftRight:
      return std::floor(std::ldexp(a, -shift_count(b)));
    default:
      return fold_ordered(op, a, b);
  }
}

}  // namespace

// Adding 0 turns -0, which no integer is, into 0.
Number fold_integers(Op op, Number a, Number b) { return fold_exactly(op, a, b) + 0; }

Number fold_reals(Op op, Number a, Number b) {
  return fold_doubles(op, static_cast<double>(a), static_cast<double>(b));
}

Number convert_number(Number value, DType from, DType to) {
  if (to == DType::Bool) return value != 0 ? 1 : 0;
  if (is_float(to) || !is_float(from)) return number_of_bits(bits_of_number(value, to), to);
  const Range limits = range_of_type(to);
  return std::isnan(value) ? 0 : std::clamp(std::trunc(value), limits.low, limits.high) + 0;
}

u64 bits_of_number(Number value, DType type) {
  if (type == DType::F32) return bits_of(static_cast<float>(value), type);
  if (is_float(type)) return bits_of(static_cast<double>(value), type);
  return bits_of_integer(static_cast<i64>(static_cast<Wide>(value)), type);
}

Number number_of_bits(u64 bits, DType type) {
  if (is_float(type)) return to_double(bits, type);
  return type == DType::U64 ? static_cast<Number>(bits) : static_cast<Number>(to_integer(bits, type));
}

std::string integer_text(Number value) { return fmt::format("{:.0f}", value); }

}  // namespace kirsch::core
