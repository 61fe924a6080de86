#pragma once

#include "graph/graph.h"

namespace kirsch::core {

// Checks the rules of graph.h and formula.h: tensors are written once and before they are read, accesses stay
// inside them or have a fill, and formulas are in order and of the right types. A breach is Kirsch's own
// fault, so it throws std::logic_error.
void verify(const Graph& graph);

}  // namespace kirsch::core
