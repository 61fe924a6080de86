#pragma once

#include "base/passes.h"
#include "graph/graph.h"

// The rewrite `expose`, around the passes of `fuse`.
namespace kirsch::core {

// Writes out the short reductions that no register tile would gain from, so that their conditions can be
// settled tap by tap and they fuse as elementwise stages do; and defers the divisors of softmaxes.
[[nodiscard]] Graph prepare_exposing(Graph graph, const PassLog& log = {});
// Finds the running sums.
[[nodiscard]] Graph finish_exposing(Graph graph, const PassLog& log = {});

// Whether they would change a Graph of one stage.
bool is_changed_by_exposing(const Graph& graph);
// Whether the first would write this stage's reduction out.
bool is_short_sum(const Stage& stage, const std::vector<TensorInfo>& tensors);

}  // namespace kirsch::core
