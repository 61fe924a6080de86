#pragma once

#include "graph/graph.h"

namespace kirsch::core {

// Multiplies the terms of an integer sum that have the same weight just once, as in a symmetric filter:
//   a + 4 * b + 6 * c + 4 * d + e   =>   a + e + 4 * (b + d) + 6 * c
[[nodiscard]] Graph group_terms(Graph graph);

}  // namespace kirsch::core
