#pragma once

#include "graph/graph.h"

namespace kirsch::core {

// Gives a stage of its own to each costly subexpression that would be computed many times over:
//   y[r, c] = x[r, c] / sqrt(v[r])   =>   y.h1[r] = sqrt(v[r]); y[r, c] = x[r, c] / y.h1[r]
// The new intermediates are row-major, and no larger than an operand of the stage that they came from.
[[nodiscard]] Graph hoist_invariants(Graph graph);

// The same for the positions that gathers read at, with their checks. Those stages run as early as they can,
// so that they part no two that could be tiled together.
[[nodiscard]] Graph hoist_subscripts(Graph graph);

}  // namespace kirsch::core
