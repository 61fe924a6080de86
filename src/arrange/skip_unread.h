#pragma once

#include "graph/graph.h"

namespace kirsch::core {

// Shrinks each intermediate to the box that is read of it, and so its stage's work, and what that reads in
// turn. A classifier that reads one token of its last layer computes that layer for one token.
[[nodiscard]] Graph skip_unread(Graph graph);
// Whether that would shrink a stage that does more than move elements.
bool has_unread_work(const Graph& graph);

}  // namespace kirsch::core
