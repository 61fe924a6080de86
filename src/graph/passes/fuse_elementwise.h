#pragma once

#include "base/passes.h"
#include "graph/graph.h"

namespace kirsch::core {

// Does the fusion that needs no search, in time linear in the program's size: drops dead stages, gives
// reductions their epilogues, recomputes what is cheaper than storing, merges elementwise stages over one
// index space, and hoists costly subexpressions out of the indices that they do not depend on.
// Tensors keep their numbers; an intermediate that is gone has no writer and no reader, and a hoisted value
// is a new intermediate at the end.
//
// Stored chains name what this makes, so it is frozen: a new rewrite gets a step of its own.
[[nodiscard]] Graph fuse_elementwise(Graph graph, const PassLog& log = {});

// The same, but it hoists nothing, and so adds no tensor.
[[nodiscard]] Graph merge_elementwise(Graph graph);

}  // namespace kirsch::core
