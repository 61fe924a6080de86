#pragma once

#include "graph/graph.h"
#include "target/target.h"

namespace kirsch::core {

// Gives each stage the narrowest lanes that hold all its values: 8, 16 or 32 bits, whatever their types are.
// An intermediate gets the narrowest type that holds it, so that it does not widen its stages.
[[nodiscard]] Graph narrow_lanes(Graph graph, const Target& target);

}  // namespace kirsch::core
