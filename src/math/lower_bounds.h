#pragma once

#include <vector>

#include "graph/formula.h"

namespace kirsch::core {

// For each float node, a number that its value is never below, or -inf. The value may still be NaN.
std::vector<double> lower_bounds_of(const Formula& formula);

}  // namespace kirsch::core
