#include "math/simplify.h"

#include <cmath>
#include <utility>

#include "interpret/evaluate.h"
#include "math/lower_bounds.h"

namespace kirsch::core {
namespace {

// Whether the first two arguments may trade places.
bool is_commutative(Op op) {
  return op == Op::Add || op == Op::Multiply || op == Op::MultiplyAdd || op == Op::Minimum ||
         op == Op::Maximum || op == Op::And || op == Op::Or || op == Op::Xor || op == Op::Equal ||
         op == Op::NotEqual;
}

}  // namespace

NodeId Simplifier::add(FormulaNode node) {
  if (node.op < Op::Convert) return append(node);
  if (const NodeId folded = fold(node); folded != no_node) return folded;
  if (is_commutative(node.op)) {
    // A constant goes second, so the rules look for one there alone.
    auto& [a, b, c, d] = node.arguments;
    if (std::pair(is_constant(a), a) > std::pair(is_constant(b), b)) std::swap(a, b);
  }
  const NodeId simpler = rewrite(node);
  return simpler != no_node ? simpler : append(node);
}

std::optional<double> Simplifier::constant_value(NodeId id) const {
  if (!is_constant(id)) return std::nullopt;
  return to_double(builder_[id].immediate, builder_[id].type);
}

NodeId Simplifier::append(const FormulaNode& node) {
  const NodeId id = builder_.add(node);
  if (std::cmp_equal(id, is_checked_.size())) {
    bool is_checked = node.op == Op::Require;
    for (const NodeId argument : node.arguments) is_checked |= argument != no_node && is_checked_[argument];
    is_checked_.push_back(is_checked);
    lower_bounds_.push_back(lower_bound_of(node, builder_.nodes(), lower_bounds_));
  }
  return id;
}

bool Simplifier::has_value(NodeId id, double value) const {
  return is_constant(id) && builder_[id].immediate == bits_of(value, builder_[id].type);
}

NodeId Simplifier::inside(Op op, NodeId id) const {
  return builder_[id].op == op ? builder_[id].arguments[0] : no_node;
}

NodeId Simplifier::fold(const FormulaNode& node) {
  std::array<u64, 4> bits = {};
  for (std::size_t i = 0; i < bits.size() && node.arguments[i] != no_node; ++i) {
    if (!is_constant(node.arguments[i])) return no_node;
    bits[i] = builder_[node.arguments[i]].immediate;
  }
  const DType argument_type = builder_[node.arguments[0]].type;
  return constant_bits(evaluate(node.op, node.type, argument_type, bits, node.immediate), node.type);
}

NodeId Simplifier::rewrite(const FormulaNode& node) {
  const NodeId a = node.arguments[0];
  switch (node.op) {
    case Op::Convert:
      return builder_[a].type == node.type ? a : no_node;
    case Op::Bitcast:
      if (builder_[a].type == node.type) return a;
      return builder_[a].op == Op::Bitcast ? apply(Op::Bitcast, node.type, inside(Op::Bitcast, a)) : no_node;
    case Op::Negate:
    case Op::Not:
      return inside(node.op, a);
    case Op::Abs:
      if (builder_[a].op == Op::Abs) return a;
      if (!is_float(node.type) || builder_[a].op != Op::Negate) return no_node;
      return apply(Op::Abs, node.type, inside(Op::Negate, a));
    case Op::Add:
    case Op::Subtract:
      return rewrite_sum(node);
    case Op::Multiply:
    case Op::MultiplyAdd:
      return rewrite_product(node);
    case Op::Divide:
      return rewrite_quotient(node);
    case Op::Minimum:
    case Op::Maximum:
      return rewrite_extreme(node);
    case Op::Equal:
      return rewrite_unreachable(node);
    case Op::Less:
    case Op::LessEqual:
      if (const NodeId never = rewrite_unreachable(node); never != no_node) return never;
      return rewrite_ordering(node);
    case Op::And:
    case Op::Or:
    case Op::Select:
    case Op::Library:
      return rewrite_choice(node);
    default:
      return no_node;
  }
}

NodeId Simplifier::rewrite_sum(const FormulaNode& node) {
  const auto [a, b, c, d] = node.arguments;
  const bool is_add = node.op == Op::Add;
  // x + 0.0 is not x when x is -0.0.
  if (has_value(b, is_add ? -0.0 : 0.0)) return a;
  if (builder_[b].op == Op::Negate) {
    return apply(is_add ? Op::Subtract : Op::Add, node.type, a, inside(Op::Negate, b));
  }
  if (is_add && builder_[a].op == Op::Negate) return apply(Op::Subtract, node.type, b, inside(Op::Negate, a));
  return no_node;
}

NodeId Simplifier::rewrite_product(const FormulaNode& node) {
  const auto [a, b, addend, d] = node.arguments;
  if (has_value(b, 1)) return addend == no_node ? a : apply(Op::Add, node.type, a, addend);
  if (builder_[a].op == Op::Negate && (is_constant(b) || builder_[b].op == Op::Negate)) {
    return apply(node.op, node.type, inside(Op::Negate, a), negate(b), addend);
  }
  return no_node;
}

NodeId Simplifier::rewrite_quotient(const FormulaNode& node) {
  const std::optional<double> divisor = constant_value(node.arguments[1]);
  int exponent = 0;
  if (!divisor || std::abs(std::frexp(*divisor, &exponent)) != 0.5) return no_node;
  // The reciprocal must be a normal number.
  if (std::abs(exponent) > (node.type == DType::F32 ? 125 : 1021)) return no_node;
  return apply(Op::Multiply, node.type, node.arguments[0], constant(1 / *divisor, node.type));
}

NodeId Simplifier::rewrite_extreme(const FormulaNode& node) {
  const auto [a, b, c, d] = node.arguments;
  if (a == b) return a;
  const std::optional<double> bound = constant_value(b);
  if (!is_float(node.type) || !bound || std::isnan(*bound)) return no_node;
  // Lesser and Greater give their second argument when it is NaN, and the bound never is.
  return apply(node.op == Op::Minimum ? Op::Lesser : Op::Greater, node.type, b, a);
}

// A value neither equals a constant that is below its bound, nor is less. This drops the guards of special
// cases, as in a power or a reciprocal of a softened distance.
NodeId Simplifier::rewrite_unreachable(const FormulaNode& node) {
  const auto [a, b, c, d] = node.arguments;
  const bool is_never = is_constant(b) && !is_checked_[a] && lower_bounds_[a] > *constant_value(b);
  return is_never ? constant(0, DType::Bool) : no_node;
}

// A rounded square root never falls as its argument rises from 0. So its comparison with a constant changes
// at one argument, which bisection finds, and the root need not be taken.
NodeId Simplifier::rewrite_ordering(const FormulaNode& node) {
  const int side = is_constant(node.arguments[0]) ? 1 : 0;
  const NodeId radicand = inside(Op::Sqrt, node.arguments[side]);
  if (radicand == no_node || !is_constant(node.arguments[1 - side])) return no_node;
  const DType type = builder_[radicand].type;
  const auto holds_at = [&](u64 bits) {
    std::array<u64, 4> sides = {};
    sides[side] = evaluate(Op::Sqrt, type, type, {bits});
    sides[1 - side] = builder_[node.arguments[1 - side]].immediate;
    return evaluate(node.op, DType::Bool, type, sides) != 0;
  };
  u64 before = 0;
  u64 after = bits_of(HUGE_VAL, type);
  const bool holds_at_zero = holds_at(before);
  if (holds_at(after) == holds_at_zero) return no_node;
  while (after - before > 1) {
    const u64 middle = before + ((after - before) / 2);
    (holds_at(middle) == holds_at_zero ? before : after) = middle;
  }
  const NodeId threshold = constant_bits(after, type);
  if (!holds_at_zero) return apply(Op::LessEqual, DType::Bool, threshold, radicand);
  const auto is_square = [&](NodeId id, Op op) {
    return builder_[id].op == op && builder_[id].arguments[0] == builder_[id].arguments[1];
  };
  if (is_square(radicand, Op::MultiplyAdd) && is_square(builder_[radicand].arguments[2], Op::Multiply))
    return apply(Op::Less, DType::Bool, radicand, threshold);
  const NodeId has_root = apply(Op::LessEqual, DType::Bool, constant(0, type), radicand);
  return apply(Op::And, DType::Bool, has_root, apply(Op::Less, DType::Bool, radicand, threshold));
}

NodeId Simplifier::rewrite_choice(const FormulaNode& node) {
  const auto [a, b, c, d] = node.arguments;
  const auto keep = [&](NodeId kept, NodeId dropped) { return is_checked_[dropped] ? no_node : kept; };
  if (node.op == Op::Library) return has_value(a, 0) ? keep(d, b) : no_node;
  if (node.op == Op::Select) {
    if (is_constant(a)) return has_value(a, 0) ? keep(c, b) : keep(b, c);
    if (builder_[a].op == Op::Not) return apply(Op::Select, node.type, inside(Op::Not, a), c, b);
    return b == c ? keep(b, a) : no_node;
  }
  if (a == b) return a;
  if (node.type != DType::Bool || !is_constant(b)) return no_node;
  return has_value(b, node.op == Op::And ? 1 : 0) ? a : keep(b, a);
}

}  // namespace kirsch::core
