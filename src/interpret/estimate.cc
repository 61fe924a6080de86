#include "interpret/estimate.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "interpret/evaluate.h"

namespace kirsch::core {
namespace {

constexpr double unbounded = std::numeric_limits<double>::infinity();
// The error of a zero whose sign is open.
constexpr double either_zero = std::numeric_limits<double>::min();
// The promised 3.5 ULP, and the interpreter's own rounding.
constexpr double function_ulps = 4;
constexpr double gelu_absolute_error = 1e-6;
// No accumulator takes more than 4,096 additions in a row, and the sums of blocks take a few more.
constexpr i64 longest_addition_chain = 2 * i64{4096};

struct FloatLimits {
  double epsilon;
  double smallest;
  double largest;
};

constexpr FloatLimits limits_of(DType type) {
  if (type == DType::F16) return {0x1p-10, 0x1p-24, 65504};
  if (type == DType::BF16) return {0x1p-7, 0x1p-133, 0x1.fep127};
  if (type == DType::F32) return {0x1p-23, 0x1p-149, 0x1.fffffep127};
  return {0x1p-52, 0x1p-1074, std::numeric_limits<double>::max()};
}

// Adds `ulps` of rounding to an error.
double with_rounding(double error, double ulps, double value, DType type) {
  if (!std::isfinite(value)) return error == 0 ? 0 : unbounded;
  const FloatLimits limits = limits_of(type);
  const double total = error + (ulps * std::max((std::abs(value) + error) * limits.epsilon, limits.smallest));
  return std::abs(value) + total > limits.largest ? unbounded : total;
}

// The most that the result moves when each argument goes to either end of its range.
double spread_over_corners(Op op, const std::array<double, 3>& values,
                           const std::array<Estimate, 4>& arguments) {
  const long double centre = evaluate_real(op, values[0], values[1], values[2]);
  long double spread = 0;
  for (int corner = 0; corner < 8; ++corner) {
    std::array<long double, 3> moved{};
    bool is_repeat = false;
    for (int i = 0; i < 3; ++i) {
      const bool is_low = ((corner >> i) & 1) != 0;
      const long double error = arguments[i].error;
      is_repeat = is_repeat || (is_low && error == 0);
      moved[i] = error == 0 ? values[i] : values[i] + (is_low ? -error : error);
    }
    if (is_repeat) continue;
    const long double result = evaluate_real(op, moved[0], moved[1], moved[2]);
    if (result == centre || (std::isnan(result) && std::isnan(centre))) continue;
    if (!std::isfinite(result - centre)) return unbounded;
    spread = std::max(spread, std::abs(result - centre));
  }
  return std::max(static_cast<double>(spread), centre == 0 ? either_zero : 0);
}

// What the arguments' errors alone do to a float result. Corners bound it where the operation is monotonic.
double carried_error(Op op, const std::array<double, 3>& values, const std::array<Estimate, 4>& arguments) {
  const double a_error = arguments[0].error;
  const double b_error = arguments[1].error;
  const bool a_may_be_zero = a_error > 0 && std::abs(values[0]) <= a_error;
  const bool b_may_be_zero = b_error > 0 && std::abs(values[1]) <= b_error;
  switch (op) {
    case Op::Sin:
    case Op::Cos:
      return a_error;
    case Op::Gelu:
      return 1.13 * a_error;  // Its steepest slope.
    case Op::Tan:
      if (std::abs(std::cos(values[0])) <= a_error) return unbounded;
      break;
    case Op::Power:
      if (a_may_be_zero || (values[0] < 0 && b_error > 0)) return unbounded;
      break;
    case Op::Divide:
    case Op::FloorDivide:
      if (b_may_be_zero) return unbounded;
      break;
    case Op::Modulo:
    case Op::Fmod:
      if (b_may_be_zero || spread_over_corners(Op::FloorDivide, values, arguments) > either_zero)
        return unbounded;
      break;
    case Op::Arctan2:
      if (a_may_be_zero) return unbounded;
      break;
    default:
      break;
  }
  return spread_over_corners(op, values, arguments);
}

// A long double has the range for any product but not the digits, and a fused residue has the digits alone.
bool is_exact_product(double a, double b, double product) {
  return static_cast<long double>(a) * b == product && std::fma(a, b, -product) == 0;
}

double float_error(const FormulaNode& node, double result, const std::array<Estimate, 4>& arguments) {
  const double a = to_double(arguments[0].bits, node.type);
  const double b = to_double(arguments[1].bits, node.type);
  const bool is_input_exact = arguments[0].error + arguments[1].error + arguments[2].error == 0;
  const double carried =
      is_input_exact ? 0 : carried_error(node.op, {a, b, to_double(arguments[2].bits, node.type)}, arguments);
  // Fused with an add, a product is not rounded, and does not overflow. Small powers are products.
  const bool is_product = node.op == Op::Multiply || (node.op == Op::Power && b > 1);
  if (is_product && std::isinf(result) && std::isfinite(a) && std::isfinite(b)) return unbounded;
  const auto rounded = [&](double ulps) { return with_rounding(carried, ulps, result, node.type); };
  switch (node.op) {
    case Op::Multiply:
      return is_input_exact && is_exact_product(a, b, result) ? 0 : rounded(1);
    case Op::Divide:
      return rounded(2);
    case Op::Minimum:
    case Op::Maximum:
      return a == 0 && b == 0 && std::signbit(a) != std::signbit(b) ? std::max(carried, either_zero)
                                                                    : carried;
    case Op::Relu:
      return a == 0 ? std::max(carried, either_zero) : carried;
    case Op::CopySign:
      return std::isnan(b) ? unbounded : carried;
    case Op::Negate:
    case Op::Abs:
    case Op::Sign:
    case Op::Floor:
    case Op::Ceil:
    case Op::Round:
    case Op::Trunc:
      return carried;
    case Op::Gelu:
      return rounded(function_ulps) + (std::isfinite(result) ? gelu_absolute_error : 0);
    case Op::FloorDivide:
      // NumPy's own quotient is off by a unit when it is too large to be counted exactly.
      return std::abs(result) * limits_of(node.type).epsilon < 0.125 ? carried : rounded(2);
    default:
      if (is_function(node.op) && node.op != Op::Fmod) return rounded(function_ulps);
      return is_input_exact ? 0 : rounded(1);
  }
}

double conversion_error(const Estimate& argument, DType from, u64 result, DType to) {
  if (argument.error == 0) return 0;
  const double value = to_double(argument.bits, from);
  if (to == DType::Bool) return std::abs(value) <= argument.error ? unbounded : 0;
  if (is_float(to) && bytes_of(to) > bytes_of(from)) return argument.error;
  const auto converted = [&](double end) {
    return evaluate(Op::Convert, to, DType::F64, {bits_of(end, DType::F64)});
  };
  if (converted(value - argument.error) == result && converted(value + argument.error) == result) return 0;
  return is_float(to) ? with_rounding(argument.error, 1, to_double(result, to), to) : unbounded;
}

}  // namespace

bool admits(const Estimate& estimate, u64 bits, DType type) {
  if (bits == estimate.bits || estimate.error == unbounded) return true;
  if (!is_float(type)) return false;
  const double expected = to_double(estimate.bits, type);
  const double actual = to_double(bits, type);
  return std::isnan(expected) ? std::isnan(actual) : std::abs(actual - expected) <= estimate.error;
}

Estimate estimate_node(const FormulaNode& node, DType argument_type,
                       const std::array<Estimate, 4>& arguments) {
  const auto& [a, b, c, d] = arguments;
  if (node.op == Op::Select && a.error == 0) return a.bits != 0 ? b : c;
  if (node.op == Op::Library && a.error == 0) {
    return a.bits == 0 ? d : estimate_node({static_cast<Op>(node.immediate), node.type}, node.type, {b, c});
  }
  const u64 bits =
      evaluate(node.op, node.type, argument_type, {a.bits, b.bits, c.bits, d.bits}, node.immediate);
  const double errors = a.error + b.error + c.error;
  if (errors == unbounded) return {bits, unbounded};
  if (node.op == Op::Convert) return {bits, conversion_error(a, argument_type, bits, node.type)};
  if (node.op == Op::Bitcast)
    return {bits, errors > 0 || std::isnan(to_double(a.bits, argument_type)) ? unbounded : 0};
  if (is_float(node.type)) return {bits, float_error(node, to_double(bits, node.type), arguments)};
  if (errors == 0) return {bits, 0};
  // Only a comparison of floats is left.
  const double distance = std::abs(to_double(a.bits, argument_type) - to_double(b.bits, argument_type));
  return {bits, distance <= errors && node.arguments[0] != node.arguments[1] ? unbounded : 0};
}

Accumulator::Accumulator(Op combine, DType type)
    : combine_(combine),
      type_(type),
      exact_{identity_of(combine, type)},
      value_(combine == Op::Add ? 0 : 1),
      largest_(value_) {}

bool Accumulator::is_rounded() const {
  return is_float(type_) && (combine_ == Op::Add || combine_ == Op::Multiply);
}

void Accumulator::add(const Estimate& term) {
  if (!is_rounded()) {
    exact_ = estimate_node({combine_, type_}, type_, {exact_, term});
    return;
  }
  const double value = to_double(term.bits, type_);
  const double bound = std::abs(value) + term.error;
  ++count_;
  term_errors_ += term.error;
  has_only_integers_ = has_only_integers_ && value == std::trunc(value);
  if (combine_ == Op::Add) {
    value_ += value;
    if (std::isfinite(bound)) largest_ += bound;
    return;
  }
  value_ *= value;
  whole_ *= bound;
  if (std::isfinite(bound) && bound > 1) largest_ *= bound;
  if (bound > 0 && bound < 1) smallest_ *= bound;
}

double Accumulator::error_of_other_algorithms() const {
  // A transform of six points by six magnifies a rounding about this much, at worst.
  constexpr double magnification = 128;
  return is_rounded() && combine_ == Op::Add
             ? static_cast<double>(magnification * largest_ * limits_of(type_).epsilon)
             : 0;
}

Estimate Accumulator::result() const {
  if (!is_rounded()) return exact_;
  const FloatLimits limits = limits_of(type_);
  const u64 bits = bits_of_real(value_, type_);
  if (std::isinf(term_errors_) || 2 * largest_ > limits.largest ||
      smallest_ * limits.epsilon < limits.smallest) {
    return {bits, unbounded};
  }
  if (!std::isfinite(value_)) return {bits, combine_ == Op::Add || term_errors_ == 0 ? 0 : unbounded};
  if (term_errors_ == 0 && has_only_integers_ && largest_ * limits.epsilon <= 1) {
    return {bits, combine_ == Op::Add && count_ > 0 && largest_ == 0 ? either_zero : 0};
  }
  const long double error =
      combine_ == Op::Add
          ? term_errors_ + (largest_ * limits.epsilon * std::min(count_ + 1, longest_addition_chain) / 2)
          : whole_ - std::abs(value_) + (whole_ * limits.epsilon * count_);
  return {bits, static_cast<double>(error)};
}

}  // namespace kirsch::core
