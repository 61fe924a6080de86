#pragma once

#include "graph/graph.h"

namespace kirsch::core {

// Makes a derived constant of each intermediate that constants and indices alone decide, if a call would
// otherwise store it or pay much for it. What only moves a constant's elements is left to the packs, and what
// reads narrow constants to `narrow`.
[[nodiscard]] Graph precompute(Graph graph);
bool has_work_to_precompute(const Graph& graph);

}  // namespace kirsch::core
