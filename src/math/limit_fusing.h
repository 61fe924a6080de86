#pragma once

#include "graph/graph.h"

// A fused multiply-add sees its product unrounded, and any other reader sees it rounded: so `t - max(t)`
// could be above 0. These set FormulaNode::fusing, and change nothing else.
namespace kirsch::core {

// Keeps each value that the Graph computes in more than one place, or names and reads more than once, from
// being fused. Values are told apart by their formulas, through `let`s and whatever their subscripts are, so
// this also finds the copies that a rewrite has made.
[[nodiscard]] Graph limit_fusing_of_shared_values(Graph graph);

// No product is fused, but into a sum over an index.
[[nodiscard]] Graph limit_fusing_to_sums(Graph graph);

}  // namespace kirsch::core
