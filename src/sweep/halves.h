#pragma once

#include "graph/passes/stage_builder.h"

// A stage with a reduction has two halves: its terms, and the epilogue that finishes from their combination.
namespace kirsch::core {

using NodeMaker = std::function<NodeId(StageBuilder&)>;

inline DType accumulator_type(const Stage& stage) {
  return stage.formula.nodes[stage.formula.reduction->term].type;
}

// A stage with the nodes for which `replace` gives one replaced. It keeps its indices, outputs and orders.
Stage with_nodes_replaced(const Stage& stage, const std::function<NodeId(StageBuilder&, NodeId)>& replace);
// `value`, or where `count` is negative the constant.
NodeId unless_negative(NodeBuilder& nodes, NodeId count, NodeId value, u64 otherwise);
// A use of a new intermediate, with a dimension for each of these indices of a stage.
Use add_tensor_over(std::vector<TensorInfo>& tensors, const std::string& stem, DType type, const Stage& stage,
                    const std::vector<int>& indices);

// The stage with another value wherever its epilogue has the reduced one.
Stage with_reduced(const Stage& stage, const NodeMaker& reduced);
// The same epilogue, of other terms over other reduction indices.
Stage with_term(const Stage& stage, std::vector<IndexInfo> indices, const NodeMaker& term);

// The reduced value, combined with what `earlier` reads if there is that.
NodeId reduced_after(StageBuilder& builder, const Stage& stage, const std::optional<Use>& earlier);
// What writes that to `partial`, and what finishes from there.
Stage reduction_into(const Stage& stage, const Use& partial,
                     const std::optional<Use>& earlier = std::nullopt);
Stage epilogue_from(const Stage& stage, const Use& partial);

// A use of `tensor` with a dimension for each parallel index, and the shape that it needs.
Use over_parallel_indices(const Stage& stage, int tensor);
Shape parallel_extents(const Stage& stage);

// What computes a reduction's terms along `index` apart, each with the rest of the reduction done. Its
// output's accesses must use that index and every parallel one. It is tidied.
Stage terms_along(const Stage& stage, int index, const Use& output);

// The stage with a short reduction written out, in the order of its terms or in the opposite one.
enum class TermOrder : std::uint8_t { Rising, Falling };
Stage with_terms_written_out(const Stage& stage, TermOrder order);
// Its reduction's terms, if their number is fixed.
std::optional<i64> fixed_term_count(const Stage& stage);

}  // namespace kirsch::core
