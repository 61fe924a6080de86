#pragma once

#include "base/passes.h"
#include "graph/graph.h"
#include "target/target.h"

// The rewrite `narrow`, which gives 8- and 16-bit arithmetic the instructions that it deserves. It knows no
// format: what a formula's masks, shifts and constants say about its values is all that it goes by.
namespace kirsch::core {

// Whether the target has vectors, and some stage reads or writes a number of fewer than 32 bits.
bool is_worth_narrowing(const Graph& graph, const Target& target);

// A number that stands for what is known of the constants' values, or 0 if nothing is.
i64 tag_of_ranges(const Graph& graph);
[[nodiscard]] Graph without_ranges(Graph graph);

// What comes before fusing, so that it takes nothing for costly that will not be.
[[nodiscard]] Graph prepare_narrowing(Graph graph, const PassLog& log = {});

// Every integer keeps its exact value, and every float its formula. Tensors keep their numbers, and the
// stages that derive constants come first.
[[nodiscard]] Graph narrow_arithmetic(Graph graph, const Target& target, const PassLog& log = {});

// Whether a Graph has something that only this rewrite makes, and that no other can take.
bool is_narrowed(const Graph& graph);

}  // namespace kirsch::core
