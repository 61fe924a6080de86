#pragma once

#include "graph/graph.h"

namespace kirsch::core {

// Makes one reduction of several over the same indices, if their terms share a costly value, or share a long
// vector and have no other index to be tiled along. Its results have one more index, the component:
//   a = sum[j](f * u); b = sum[j](f * v)   =>   t[c] = sum[j](where(c == 0, f * u, f * v)); a = t[0]; b =
//   t[1]
// A register tile that holds every component computes `f` once, and its choice among them is no instruction.
[[nodiscard]] Graph gather_tuples(Graph graph);
bool has_tuple(const Graph& graph);

}  // namespace kirsch::core
