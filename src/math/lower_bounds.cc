#include "math/lower_bounds.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

namespace kirsch::core {

double lower_bound_of(const FormulaNode& node, const std::vector<FormulaNode>& nodes,
                      const std::vector<double>& bounds) {
  if (!is_float(node.type)) return -HUGE_VAL;
  const auto [a, b, c, d] = node.arguments;
  // Half of a small normal number is below it however it was rounded.
  const auto below = [](double exact) { return exact >= FLT_MIN ? std::min(exact / 2, 1.0) : 0; };
  switch (node.op) {
    case Op::Constant: {
      const double value = to_double(node.immediate, node.type);
      return std::isnan(value) ? -HUGE_VAL : value;
    }
    case Op::Sqrt:
      return below(std::sqrt(std::max(bounds[a], 0.0)));
    case Op::Hypot:
    case Op::Exp:
    case Op::Exp2:
    case Op::Erfc:
    case Op::Sigmoid:
    case Op::Cosh:
      return 0;
    case Op::Abs:
    case Op::Relu:
      return std::max(bounds[a], 0.0);
    case Op::Multiply:
      if (std::min(bounds[a], bounds[b]) >= 0) return below(bounds[a] * bounds[b]);
      return a == b ? 0 : -HUGE_VAL;
    case Op::Add:
      return std::min(bounds[a], bounds[b]) >= 0 ? std::max(bounds[a], bounds[b]) : -HUGE_VAL;
    case Op::Greater:
      // A NaN in the first argument would let the second through.
      return nodes[a].op == Op::Constant ? std::max(bounds[a], bounds[b]) : bounds[b];
    default:
      return -HUGE_VAL;
  }
}

std::vector<double> lower_bounds_of(const Formula& formula) {
  std::vector<double> bounds;
  bounds.reserve(formula.nodes.size());
  for (const FormulaNode& node : formula.nodes) bounds.push_back(lower_bound_of(node, formula.nodes, bounds));
  return bounds;
}

}  // namespace kirsch::core
