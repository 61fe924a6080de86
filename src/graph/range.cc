#include "graph/range.h"

#include <algorithm>
#include <cmath>

namespace kirsch::core {
namespace {

constexpr Range unbounded{-HUGE_VALL, HUGE_VALL};

bool is_bounded(Range range) { return std::isfinite(range.low) && std::isfinite(range.high); }
bool has_zero(Range range) { return range.low <= 0 && range.high >= 0; }

// For an operation that is monotonic in each argument.
Range range_of_corners(Number (*fold)(Op, Number, Number), Op op, Range a, Range b) {
  const std::array corners = {fold(op, a.low, b.low), fold(op, a.low, b.high), fold(op, a.high, b.low),
                              fold(op, a.high, b.high)};
  if (!std::ranges::all_of(corners, [](Number corner) { return std::isfinite(corner); })) return unbounded;
  return {std::ranges::min(corners), std::ranges::max(corners)};
}

// Whether `op` is monotonic in each argument over these ranges, for integers and floats alike.
bool is_monotonic(Op op, Range a, Range b) {
  switch (op) {
    case Op::Add:
    case Op::Subtract:
    case Op::Multiply:
    case Op::Negate:
    case Op::Not:
    case Op::Minimum:
    case Op::Maximum:
    case Op::Relu:
    case Op::Sign:
    case Op::Less:
    case Op::LessEqual:
    case Op::Floor:
    case Op::Ceil:
    case Op::Round:
    case Op::Trunc:
    case Op::Sqrt:
      return true;
    case Op::Abs:
      return !has_zero(a);
    case Op::Divide:
    case Op::FloorDivide:
      return !has_zero(b);
    case Op::ShiftLeft:
    case Op::ShiftRight:
      return b.low >= 0;
    case Op::Power:
      return a.low >= 0 && b.low >= 0;
    default:
      return a.is_point() && b.is_point();
  }
}

Range range_of_modulo(Range a, Range b) {
  if (b.is_point() && b.low > 0 &&
      fold_integers(Op::FloorDivide, a.low, b.low) == fold_integers(Op::FloorDivide, a.high, b.low)) {
    return range_of_corners(fold_integers, Op::Modulo, a, b);
  }
  return {std::min<Number>(b.low + 1, 0), std::max<Number>(b.high - 1, 0)};
}

Range range_of_bitwise(Op op, Range a, Range b) {
  if (op == Op::And && (a.low >= 0 || b.low >= 0)) {
    return {0, std::min(a.low >= 0 ? a.high : HUGE_VALL, b.low >= 0 ? b.high : HUGE_VALL)};
  }
  const Number largest = std::max({a.high, b.high, -a.low, -b.low, Number{1}});
  const Number power_of_two = std::ldexp(Number{2}, std::ilogb(largest));
  if (a.low < 0 || b.low < 0) return {-power_of_two, power_of_two - 1};
  return {op == Op::Or ? std::max(a.low, b.low) : 0, power_of_two - 1};
}

Range range_of_conversion(Range range, DType from, DType to) {
  if (to == DType::Bool && !range.is_point()) return {has_zero(range) ? Number{0} : Number{1}, 1};
  if (!is_bounded(range) || (!is_float(from) && !range.is_point() && !range.fits(to))) return unbounded;
  return {convert_number(range.low, from, to), convert_number(range.high, from, to)};
}

Range range_before_wrapping(const FormulaNode& node, DType argument_type,
                            const std::array<Range, 3>& arguments) {
  const auto& [a, b, c] = arguments;
  switch (node.op) {
    case Op::Constant:
      return {number_of_bits(node.immediate, node.type), number_of_bits(node.immediate, node.type)};
    case Op::Subscript:
    case Op::Bitcast:
      return unbounded;
    case Op::Require:
      return a;
    case Op::Convert:
      return range_of_conversion(a, argument_type, node.type);
    case Op::Select:
      if (!a.is_point()) return hull(b, c);
      return a.low != 0 ? b : c;
    default:
      break;
  }
  if (node.op == Op::Not && node.type == DType::Bool) return {1 - a.high, 1 - a.low};
  if (!is_float(argument_type)) return range_of_integers(node.op, a, b);
  // Functions round as they please, so only primitives have known results.
  if (!is_bounded(a) || !is_bounded(b) || is_function(node.op) || !is_monotonic(node.op, a, b)) {
    return unbounded;
  }
  return range_of_conversion(range_of_corners(fold_reals, node.op, a, b), DType::F64, node.type);
}

}  // namespace

bool Range::fits(DType type) const { return is_within(range_of_type(type)); }

Range range_of_type(DType type) {
  if (is_float(type)) return unbounded;
  return {number_of_bits(identity_of(Op::Maximum, type), type),
          number_of_bits(identity_of(Op::Minimum, type), type)};
}

bool fits_64_bits(Number integer) { return integer >= -0x1p63L && integer < 0x1p64L; }

Range hull(Range a, Range b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

Range range_of_integers(Op op, Range a, Range b) {
  if (is_monotonic(op, a, b) || (a.is_point() && b.is_point())) {
    return range_of_corners(fold_integers, op, a, b);
  }
  const Number magnitude = std::max(-a.low, a.high);
  const bool are_apart = a.high < b.low || b.high < a.low;
  switch (op) {
    case Op::Abs:
      return {0, magnitude};
    case Op::FloorDivide:
      return {a.low >= 0 && b.low >= 0 ? 0 : -magnitude, magnitude};
    case Op::Modulo:
      return range_of_modulo(a, b);
    case Op::Fmod:
      return a.low >= 0 && b.low >= 0 ? range_of_modulo(a, b) : hull(a, {0, 0});
    case Op::And:
    case Op::Or:
    case Op::Xor:
      return range_of_bitwise(op, a, b);
    case Op::Equal:
      return {0, are_apart ? Number{0} : Number{1}};
    case Op::NotEqual:
      return {are_apart ? Number{1} : Number{0}, 1};
    case Op::Power: {
      if (b.low < 0) return unbounded;
      const Number most = fold_integers(op, std::max<Number>(magnitude, 1), b.high);
      return {b.is_point() && std::fmod(b.low, 2) == 0 ? 0 : -most, most};
    }
    default:
      return unbounded;
  }
}

Range range_of_node(const FormulaNode& node, DType argument_type, const std::array<Range, 3>& arguments) {
  const Range range = range_before_wrapping(node, argument_type, arguments);
  return is_bounded(range) && range.fits(node.type) ? range : range_of_type(node.type);
}

}  // namespace kirsch::core
