#pragma once

#include <vector>

#include "graph/formula.h"

namespace kirsch::core {

// A number that a float node's value is never below, or -inf, given those of the nodes before it. The value
// may still be NaN.
double lower_bound_of(const FormulaNode& node, const std::vector<FormulaNode>& nodes,
                      const std::vector<double>& bounds);
std::vector<double> lower_bounds_of(const Formula& formula);

}  // namespace kirsch::core
