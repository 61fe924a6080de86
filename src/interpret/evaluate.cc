#include "interpret/evaluate.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include "graph/dot.h"

namespace kirsch::core {
namespace {

// The remainder with the divisor's sign.
template <class Real>
Real real_modulo(Real a, Real b) {
  const Real remainder = std::fmod(a, b);
  if (remainder == 0) return std::copysign(Real{0}, b);
  return (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

// The quotient that goes with `real_modulo`, which floor(a / b) can miss by one.
template <class Real>
Real real_floor_divide(Real a, Real b) {
  if (b == 0) return a / b;
  const Real remainder = std::fmod(a, b);
  Real quotient = (a - remainder) / b;
  if (remainder != 0 && (remainder < 0) != (b < 0)) quotient -= 1;
  if (quotient == 0) return std::copysign(Real{0}, a / b);
  const Real floored = std::floor(quotient);
  return quotient - floored > Real{0.5} ? floored + 1 : floored;
}

long double real_function(Op op, long double a, long double b) {
  switch (op) {
      // clang-format off
    case Op::Sign: return a == 0 ? 0 : std::isnan(a) ? a : std::copysign(1.0L, a);
    case Op::CopySign: return std::copysign(a, b);
    case Op::Rsqrt: return 1 / std::sqrt(a);
    case Op::Hypot: return std::hypot(a, b);
    case Op::Power: return std::pow(a, b);
    case Op::Fmod: return std::fmod(a, b);
    case Op::Exp: return std::exp(a);
    case Op::Expm1: return std::expm1(a);
    case Op::Log: return std::log(a);
    case Op::Log1p: return std::log1p(a);
    case Op::Log2: return std::log2(a);
    case Op::Log10: return std::log10(a);
    case Op::Erf: return std::erf(a);
    case Op::Erfc: return std::erfc(a);
    case Op::Exp2: return std::exp2(a);
    case Op::Cbrt: return std::cbrt(a);
    case Op::Sigmoid: return 1 / (1 + std::exp(-a));
    case Op::Relu: return a <= 0 ? 0 : a;
    case Op::Gelu: return a == -HUGE_VALL ? -0.0L : a * std::erfc(-a / std::numbers::sqrt2_v<long double>) / 2;
    case Op::Sin: return std::sin(a);
    case Op::Cos: return std::cos(a);
    case Op::Tan: return std::tan(a);
    case Op::Arcsin: return std::asin(a);
    case Op::Arccos: return std::acos(a);
    case Op::Arctan: return std::atan(a);
    case Op::Arctan2: return std::atan2(a, b);
    case Op::Sinh: return std::sinh(a);
    case Op::Cosh: return std::cosh(a);
    case Op::Tanh: return std::tanh(a);
    case Op::Arcsinh: return std::asinh(a);
    case Op::Arccosh: return std::acosh(a);
    case Op::Arctanh: return std::atanh(a);
    default: KIRSCH_UNREACHABLE();
      // clang-format on
  }
}

// Primitives run in the type itself, since rounding twice can differ from rounding once.
template <class Real>
Real real_operation(Op op, Real a, Real b, Real c) {
  constexpr Real largest_scale = 100000;
  switch (op) {
      // clang-format off
    case Op::Add: return a + b;
    case Op::Subtract: return a - b;
    case Op::Multiply: return a * b;
    case Op::Divide: return a / b;
    case Op::MultiplyAdd: return std::fma(a, b, c);
    case Op::Negate: return -a;
    case Op::Abs: return std::abs(a);
    case Op::Sqrt: return std::sqrt(a);
    case Op::Minimum: return std::isnan(a) || a < b ? a : b;
    case Op::Maximum: return std::isnan(a) || a > b ? a : b;
    case Op::Lesser: return a < b ? a : b;
    case Op::Greater: return a > b ? a : b;
    case Op::Floor: return std::floor(a);
    case Op::Ceil: return std::ceil(a);
    case Op::Round: return std::nearbyint(a);
    case Op::Trunc: return std::trunc(a);
    case Op::FloorDivide: return real_floor_divide(a, b);
    case Op::Modulo: return real_modulo(a, b);
    case Op::Scale: return std::isnan(b) ? b : std::ldexp(a, static_cast<int>(std::clamp(b, -largest_scale, largest_scale)));
    default: return static_cast<Real>(real_function(op, a, b));
      // clang-format on
  }
}

template <class Real>
u64 float_operation(Op op, DType type, const std::array<u64, 4>& arguments) {
  const auto argument = [&](int position) { return static_cast<Real>(to_double(arguments[position], type)); };
  return bits_of(real_operation(op, argument(0), argument(1), argument(2)), type);
}

// Holds every value of every type exactly.
long double exact_value(u64 bits, DType type) {
  if (is_float(type)) return to_double(bits, type);
  return is_signed_integer(type) ? static_cast<long double>(to_integer(bits, type))
                                 : static_cast<long double>(bits);
}

u64 convert_bits(u64 bits, DType from, DType to) {
  if (to == DType::Bool) return is_float(from) ? u64{to_double(bits, from) != 0} : u64{bits != 0};
  if (is_float(to)) return bits_of_real(exact_value(bits, from), to);
  if (!is_float(from)) return bits_of_integer(to_integer(bits, from), to);
  const double value = to_double(bits, from);
  const u64 ones = bits_of_integer(-1, to);
  const u64 highest = is_signed_integer(to) ? ones >> 1 : ones;
  const u64 lowest = is_signed_integer(to) ? highest + 1 : 0;
  if (std::isnan(value)) return 0;
  if (value >= to_double(highest, to)) return highest;
  return value <= to_double(lowest, to) ? lowest : bits_of(std::trunc(value), to);
}

// A negative exponent gives the truncated reciprocal.
u64 integer_power(u64 base, u64 exponent, bool is_exponent_negative) {
  if (is_exponent_negative && base != 1 && base != ~u64{0}) return 0;
  u64 power = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) {
    if ((exponent & 1) != 0) power *= base;
  }
  return power;
}

u64 integer_division(Op op, bool is_signed, u64 a, u64 b) {
  if (b == 0) return 0;
  if (!is_signed) return op == Op::FloorDivide ? a / b : a % b;
  const auto dividend = static_cast<i64>(a);
  const auto divisor = static_cast<i64>(b);
  if (divisor == -1) return op == Op::FloorDivide ? -a : 0;
  const i64 remainder = dividend % divisor;
  const bool rounds_down = op != Op::Fmod && remainder != 0 && (remainder < 0) != (divisor < 0);
  if (op == Op::FloorDivide) return (dividend / divisor) - (rounds_down ? 1 : 0);
  return rounds_down ? remainder + divisor : remainder;
}

// On arguments extended to 64 bits; the result is yet to be wrapped.
u64 integer_operation(Op op, DType type, u64 a, u64 b) {
  const bool is_signed = is_signed_integer(type);
  const auto is_less = [&](u64 x, u64 y) {
    return is_signed ? static_cast<i64>(x) < static_cast<i64>(y) : x < y;
  };
  switch (op) {
      // clang-format off
    case Op::Add: return a + b;
    case Op::Subtract: return a - b;
    case Op::Multiply: return a * b;
    case Op::Negate: return -a;
    case Op::Abs: return is_less(a, 0) ? -a : a;
    case Op::Minimum: return is_less(a, b) ? a : b;
    case Op::Maximum: return is_less(a, b) ? b : a;
    case Op::Floor: case Op::Ceil: case Op::Round: case Op::Trunc: return a;
    case Op::FloorDivide: case Op::Modulo: case Op::Fmod: return integer_division(op, is_signed, a, b);
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    case Op::Not: return type == DType::Bool ? a ^ 1 : ~a;
    case Op::ShiftLeft: return b < 64 ? a << b : 0;
    case Op::ShiftRight:
      if (is_signed) return static_cast<i64>(a) >> std::min<u64>(b, 63);
      return b < 64 ? a >> b : 0;
    case Op::Sign: return is_less(a, 0) ? ~u64{0} : u64{a != 0};
    case Op::Power: return integer_power(a, b, is_less(b, 0));
    case Op::Relu: return is_less(a, 0) ? 0 : a;
    default: KIRSCH_UNREACHABLE();
      // clang-format on
  }
}

// Element `position` of a word of `type`s.
i64 element_of(u64 word, DType type, int position) {
  return to_integer(bits_of_integer(static_cast<i64>(word >> (8 * bytes_of(type) * position)), type), type);
}

u64 word_of_halves(i64 low, i64 high) {
  return bits_of_integer(low, DType::I16) | (bits_of_integer(high, DType::I16) << 16);
}

u64 dot_of_words(const DotInfo& dot, u64 a, u64 b, u64 addend) {
  std::array<i64, 2> halves = {};
  for (int n = 0; n < dot.group(); ++n)
    halves.at(2 * n / dot.group()) += element_of(a, dot.left, n) * element_of(b, dot.right, n);
  if (dot.sum == DType::I32)
    return bits_of_integer(halves[0] + halves[1] + (dot.has_addend ? static_cast<i64>(addend) : 0), dot.sum);
  for (i64& half : halves) half = std::clamp<i64>(half, INT16_MIN, INT16_MAX);
  return word_of_halves(halves[0], halves[1]);
}

u64 add_halves(u64 a, u64 b) {
  return word_of_halves(static_cast<i64>(a + b), static_cast<i64>((a >> 16) + (b >> 16)));
}

u64 widen_bytes(u64 bytes, DType type) {
  const DType byte = is_signed_integer(type) ? DType::I8 : DType::U8;
  return word_of_halves(element_of(bytes, byte, 0), element_of(bytes, byte, 1));
}

}  // namespace

long double evaluate_real(Op op, long double a, long double b, long double c) {
  return real_operation(op, a, b, c);
}

u64 bits_of_real(long double value, DType type) {
  return bits_of(type == DType::F32 ? static_cast<float>(value) : static_cast<double>(value), type);
}

u64 evaluate(Op op, DType type, DType argument_type, const std::array<u64, 4>& arguments, u64 immediate) {
  const auto [a, b, c, d] = arguments;
  switch (op) {
      // clang-format off
    case Op::Convert: return convert_bits(a, argument_type, type);
    case Op::Bitcast: return a;
    case Op::Equal: return u64{exact_value(a, argument_type) == exact_value(b, argument_type)};
    case Op::NotEqual: return u64{exact_value(a, argument_type) != exact_value(b, argument_type)};
    case Op::Less: return u64{exact_value(a, argument_type) < exact_value(b, argument_type)};
    case Op::LessEqual: return u64{exact_value(a, argument_type) <= exact_value(b, argument_type)};
    case Op::Select: return a != 0 ? b : c;
    case Op::Library: return a != 0 ? evaluate(static_cast<Op>(immediate), type, type, {b, c}) : d;
    case Op::Dot: return dot_of_words(info_of(static_cast<Dot>(immediate)), a, b, c);
    case Op::AddHalves: return add_halves(a, b);
    case Op::WidenBytes: return widen_bytes(a, argument_type);
    case Op::MultiplyHigh: return a * b >> 16;
    default: break;
      // clang-format on
  }
  if (type == DType::F64) return float_operation<double>(op, type, arguments);
  if (is_float(type)) return float_operation<float>(op, type, arguments);
  return bits_of_integer(
      static_cast<i64>(integer_operation(op, type, to_integer(a, type), to_integer(b, type))), type);
}

}  // namespace kirsch::core
