#pragma once

#include "graph/graph.h"
#include "target/target.h"

namespace kirsch::core {

// A sum that has no index to make words along, as a depthwise convolution's, still multiplies with a dot of
// 16-bit pairs: each lane holds one factor, and the high half of one side is zero.
[[nodiscard]] Graph dot_lone_products(Graph graph, const Target& target);

}  // namespace kirsch::core
