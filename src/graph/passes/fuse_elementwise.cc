#include "graph/passes/fuse_elementwise.h"

#include <algorithm>

#include "graph/passes/hoist_invariants.h"
#include "graph/passes/inline_cheap.h"
#include "graph/passes/stage_merger.h"
#include "graph/print.h"
#include "graph/verify.h"

namespace kirsch::core {
namespace {

// Reductions have the first claim on a reader, and the latest of them before the others, since by then the
// reader's other inputs are most likely to be ready.
void merge_with_writers(StageMerger& merger, int stage) {
  const std::vector<Use>& inputs = merger.graph().stages[stage].inputs;
  const auto writer_of = [&](int operand) { return merger.wiring(inputs[operand].tensor).writer.stage; };
  SmallVector<int, 8> operands;
  for (int operand = 0; operand < std::ssize(inputs); ++operand) {
    if (writer_of(operand) >= 0) operands.push_back(operand);
  }
  std::ranges::sort(operands, std::greater<>(), [&](int operand) {
    return std::tuple(merger.is_with_reduction(writer_of(operand)), writer_of(operand), operand);
  });
  for (const int operand : operands) merger.merge_with_writer({stage, operand});
}

Graph merge_chains(Graph graph) {
  StageMerger merger(std::move(graph));
  for (int stage = 0; stage < std::ssize(merger.graph().stages); ++stage) {
    if (!merger.graph().stages[stage].formula.reduction) merge_with_writers(merger, stage);
  }
  return merger.finish();
}

// Elementwise stages that read a tensor in the same order then read it once.
Graph merge_siblings(Graph graph) {
  StageMerger merger(std::move(graph));
  const Graph& merging = merger.graph();
  for (int tensor = 0; tensor < std::ssize(merging.tensors); ++tensor) {
    if (merging.tensors[tensor].role == Role::Counter) continue;
    std::optional<Port> previous;
    for (const Port reader : merger.wiring(tensor).readers) {
      if (merger.is_with_reduction(reader.stage)) continue;
      const auto read_by = [&](Port port) -> const Use& {
        return merging.stages[port.stage].inputs[port.operand];
      };
      if (!is_one_to_one(read_by(reader), merger.indices_of(reader.stage), merging.tensors[tensor].shape))
        continue;
      if (previous && read_by(*previous) == read_by(reader)) merger.merge_readers(*previous, reader);
      previous = reader;
    }
  }
  return merger.finish();
}

template <Graph (*Rewrite)(Graph)>
Graph between_stages(Graph graph) {
  return graph.stages.size() > 1 ? Rewrite(std::move(graph)) : std::move(graph);
}

}  // namespace

Graph fuse_elementwise(Graph graph, const PassLog& log) {
  // Chains merge before values are priced, so that a price is that of the whole chain; and again after, since
  // inlining makes new neighbours.
  static constexpr auto passes = std::to_array<Pass<Graph>>({
      {"remove_dead_stages", remove_dead_stages},
      {"inline_views", between_stages<inline_views>},
      {"hoist_invariants", hoist_invariants},
      {"merge_chains", between_stages<merge_chains>},
      {"inline_cheap_values", between_stages<inline_cheap_values>},
      {"merge_chains", between_stages<merge_chains>},
      {"merge_siblings", between_stages<merge_siblings>},
  });
  return run_passes<Graph>(std::move(graph), passes, log);
}

Graph merge_elementwise(Graph graph) {
  return merge_siblings(merge_chains(inline_cheap_values(merge_chains(inline_views(std::move(graph))))));
}

}  // namespace kirsch::core
