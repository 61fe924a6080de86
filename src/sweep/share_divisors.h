#pragma once

#include "graph/graph.h"

namespace kirsch::core {

// Multiplies by a reciprocal where many quotients have one divisor, and are not exact anyway: the terms of a
// sum, and exponentials over a sum, as in a softmax.
[[nodiscard]] Graph share_divisors(Graph graph);
// Whether that would change a sum, or an output.
bool has_shared_divisor(const Graph& graph);

}  // namespace kirsch::core
