#pragma once

#include "graph/passes/new_tensors.h"
#include "graph/passes/rewriter.h"
#include "narrow/dot_plan.h"

namespace kirsch::core {

// Adds the stages that a graph's dots need before them. Equal ones are added once, as for the three
// projections of one input.
class AddedStages {
 public:
  AddedStages(Graph& graph, Isa isa) : graph_(graph), isa_(isa) {}

  Tensors& tensors() { return graph_.tensors; }
  Use add_tensor(NewTensor tensor, const std::vector<IndexInfo>& indices) {
    return add_tensor_along(graph_.tensors, std::move(tensor), indices, isa_);
  }
  // The stage's outputs are the last tensors. Gives the number of the first, or of its equal.
  int add(Stage stage);

 private:
  Graph& graph_;
  Isa isa_;
  std::vector<std::size_t> added_;
};

// The factor's values, less the plan's shift.
Stage shifted_value(const WordPlan& side);

// The words of one side in one term of `stage`, as nodes of `rewriter`. Their reads count terms by the
// grouping's top index, and have none of its low ones.
std::vector<NodeId> make_words(const Stage& stage, const DotPlan& plan, int side, Rewriter& rewriter,
                               AddedStages& added);

}  // namespace kirsch::core
