#pragma once

#include <vector>

#include "graph/graph.h"
#include "graph/range.h"

// The range analysis: bounds on every value of a Graph, from its types, its formulas and its constants.
namespace kirsch::core {

// For each node. What is known of a tensor is in its `values`.
std::vector<Range> node_ranges(const Stage& stage, const Tensors& tensors);

// Records the ranges of a stage's results for the stages that read them.
void note_ranges(const Stage& stage, Tensors& tensors);

// The factors that an integer is the product of, in its low `bytes`. With more than 8, it is that exactly.
std::vector<NodeId> factors_of(const Formula& formula, const std::vector<Range>& ranges, NodeId product,
                               int bytes);

// The node that has the same value before some conversions between integers.
NodeId without_conversions(const Formula& formula, const std::vector<Range>& ranges, NodeId id);

// An integer type of this size that holds a range, if there is one.
std::optional<DType> integer_type_for(Range range, int bytes);
// The smallest that does.
DType smallest_type_for(Range range);

}  // namespace kirsch::core
