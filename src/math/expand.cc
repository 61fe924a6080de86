#include "math/expand.h"

#include <algorithm>

#include "math/functions.h"
#include "math/lower_bounds.h"

namespace kirsch::core {
namespace {

using math::Value;

// Rebuilds a formula node by node. `translate` gets each node's old number, and the node with its arguments
// renumbered, and gives the new number.
template <class Translate>
Formula rebuild(const Formula& formula, Translate translate) {
  Simplifier nodes;
  std::vector<NodeId> renamed;
  renamed.reserve(formula.nodes.size());
  for (FormulaNode node : formula.nodes) {
    for (NodeId& argument : node.arguments) {
      if (argument != no_node) argument = renamed[argument];
    }
    renamed.push_back(translate(nodes, static_cast<NodeId>(renamed.size()), node));
    nodes.limit_fusing(renamed.back(), node.fusing);
  }
  Formula result = {nodes.nodes(), formula.reduction, formula.results, formula.inner,
                    formula.least_lane_bytes};
  rename_roots(result, renamed);
  return remove_dead_nodes(std::move(result));
}

std::vector<int> count_uses(const Formula& formula) {
  std::vector<int> uses(formula.nodes.size());
  for (const FormulaNode& node : formula.nodes) {
    for (const NodeId argument : node.arguments) {
      if (argument != no_node) ++uses[argument];
    }
  }
  for (const NodeId root : roots_of(formula)) ++uses[root];
  return uses;
}

// Adds a float sum or difference, as a MultiplyAdd if one side is a product that nothing else uses. When
// both are, the later one is fused, so that a long sum of products keeps one value live.
NodeId add_fused(Simplifier& nodes, const FormulaNode& sum, std::array<bool, 2> has_one_use) {
  const auto can_fuse = [&](int side) {
    const FormulaNode& addend = nodes[sum.arguments[side]];
    return has_one_use[side] && addend.op == Op::Multiply && addend.fusing == Fusing::Anywhere;
  };
  if (!can_fuse(0) && !can_fuse(1)) return nodes.add(sum);
  const int side = can_fuse(1) ? 1 : 0;
  const FormulaNode product = nodes[sum.arguments[side]];
  const Value a(nodes, product.arguments[0]);
  const Value b(nodes, product.arguments[1]);
  const Value other(nodes, sum.arguments[1 - side]);
  if (sum.op == Op::Add) return fma(a, b, other).id();
  return (side == 0 ? fma(a, b, -other) : fma(a, -b, other)).id();
}

Value expand_function(Op op, Value x, Value y) {
  switch (op) {
      // clang-format off
    case Op::FloorDivide: return floor_divide(x, y);
    case Op::Modulo: return modulo(x, y);
    case Op::Fmod: return fmod(x, y);
    case Op::CopySign: return copy_sign(x, y);
    case Op::Hypot: return hypot(x, y);
    case Op::Power: return is_float(x.type()) ? power(x, y) : integer_power(x, y);
    case Op::Arctan2: return arctan2(x, y);
    case Op::Sign: return sign(x);
    case Op::Relu: return relu(x);
    case Op::Rsqrt: return rsqrt(x);
    case Op::Cbrt: return cbrt(x);
    case Op::Exp: return exp(x);
    case Op::Exp2: return exp2(x);
    case Op::Expm1: return expm1(x);
    case Op::Log: return log(x);
    case Op::Log1p: return log1p(x);
    case Op::Log2: return log2(x);
    case Op::Log10: return log10(x);
    case Op::Erf: return erf(x);
    case Op::Erfc: return erfc(x);
    case Op::Sigmoid: return sigmoid(x);
    case Op::Gelu: return gelu(x);
    case Op::Sin: return sin(x);
    case Op::Cos: return cos(x);
    case Op::Tan: return tan(x);
    case Op::Arcsin: return arcsin(x);
    case Op::Arccos: return arccos(x);
    case Op::Arctan: return arctan(x);
    case Op::Sinh: return sinh(x);
    case Op::Cosh: return cosh(x);
    case Op::Tanh: return tanh(x);
    case Op::Arcsinh: return arcsinh(x);
    case Op::Arccosh: return arccosh(x);
    case Op::Arctanh: return arctanh(x);
    default: KIRSCH_UNREACHABLE();
      // clang-format on
  }
}

// For each node, whether the formula takes `op` of it, and may fuse that.
std::vector<bool> arguments_of(Op op, const Formula& formula) {
  std::vector<bool> is_argument(formula.nodes.size());
  for (const FormulaNode& node : formula.nodes) {
    if (node.op == op && node.fusing == Fusing::Anywhere) is_argument[node.arguments[0]] = true;
  }
  return is_argument;
}

bool needs_expansion(const FormulaNode& node) {
  return is_function(node.op) ||
         (is_float(node.type) && (node.op == Op::FloorDivide || node.op == Op::Modulo));
}

}  // namespace

NodeId add_simplified(Simplifier& nodes, const FormulaNode& node) {
  if (node.op == Op::Power && !nodes.constant_value(node.arguments[0])) {
    const auto product = math::power_by_constant({nodes, node.arguments[0]}, {nodes, node.arguments[1]});
    if (product) return product->id();
  }
  if (node.op == Op::Less || node.op == Op::LessEqual) {
    const auto order = math::order_hypot(node.op, {nodes, node.arguments[0]}, {nodes, node.arguments[1]});
    if (order) return order->id();
  }
  return nodes.add(node);
}

// Two passes, since a product's uses are known only once equal subexpressions have merged. Only the
// formula's own sums are fused: those inside a function round exactly as they are written.
Formula expand_functions(const Formula& formula) {
  const Formula simple = rebuild(formula, [](Simplifier& nodes, NodeId /*id*/, const FormulaNode& node) {
    return add_simplified(nodes, node);
  });
  const std::vector<int> uses = count_uses(simple);
  const std::vector<bool> has_sin = arguments_of(Op::Sin, simple);
  const std::vector<bool> has_cos = arguments_of(Op::Cos, simple);
  const bool is_short = simple.nodes.size() <= 24 && std::ranges::none_of(simple.nodes, needs_expansion);
  const std::vector<double> lower_bounds = lower_bounds_of(simple);
  return rebuild(simple, [&](Simplifier& nodes, NodeId id, const FormulaNode& node) {
    const auto [a, b, c, d] = simple.nodes[id].arguments;
    if (is_float(node.type) && (node.op == Op::Add || node.op == Op::Subtract)) {
      return add_fused(nodes, node, {uses[a] == 1, uses[b] == 1});
    }
    // In a long formula, a divide overlaps with the other operations.
    if (node.op == Op::Divide && is_short) {
      if (const auto quotient =
              math::divide_by_constant({nodes, node.arguments[0]}, {nodes, node.arguments[1]}))
        return quotient->id();
    }
    if (!needs_expansion(node)) return nodes.add(node);
    const Value x(nodes, node.arguments[0]);
    if ((node.op == Op::Sin || node.op == Op::Cos) && has_sin[a] && has_cos[a]) {
      const auto [sine, cosine] = sin_and_cos(x);
      return (node.op == Op::Sin ? sine : cosine).id();
    }
    if (node.op == Op::Log && lower_bounds[a] >= smallest_normal(x)) return log_of_normal(x).id();
    return expand_function(node.op, x, {nodes, node.arguments[1]}).id();
  });
}

}  // namespace kirsch::core
