#pragma once

#include "graph/graph.h"

namespace kirsch::core {

// Replaces the reads of views by reads of their sources. A view that is the only reader of a computed
// tensor, and just rearranges it, stays: merged with that tensor's stage, it has the result written in place.
[[nodiscard]] Graph inline_views(Graph graph);

// The same for what only widens small integers, which a load does at no cost.
[[nodiscard]] Graph inline_widenings(Graph graph);

// Recomputes, in its readers, each intermediate for which that is less work than a store and the loads.
[[nodiscard]] Graph inline_cheap_values(Graph graph);

}  // namespace kirsch::core
