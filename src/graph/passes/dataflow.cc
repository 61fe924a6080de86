#include "graph/passes/dataflow.h"

#include "graph/passes/stage_builder.h"

namespace kirsch::core {

std::vector<Wiring> wiring_of(const Graph& graph) {
  std::vector<Wiring> wirings(graph.tensors.size());
  for (int number = 0; number < std::ssize(graph.stages); ++number) {
    const Stage& stage = graph.stages[number];
    for (int i = 0; i < std::ssize(stage.inputs); ++i)
      wirings[stage.inputs[i].tensor].readers.push_back({number, i});
    for (int i = 0; i < std::ssize(stage.outputs); ++i) wirings[stage.outputs[i].tensor].writer = {number, i};
  }
  return wirings;
}

Graph remove_dead_stages(Graph graph) {
  std::vector<bool> is_read(graph.tensors.size());
  // A recurrence stays whole, since its stages read later ones.
  for (const Stage& stage : graph.stages) {
    for (const Use& output : stage.outputs) is_read[output.tensor] = !stage.orders.empty();
  }
  const auto is_dead = [&](const Use& output) {
    return !is_read[output.tensor] && graph.tensors[output.tensor].role != Role::Output;
  };
  for (std::size_t number = graph.stages.size(); number-- > 0;) {
    Stage& stage = graph.stages[number];
    if (std::ranges::any_of(stage.outputs, is_dead)) {
      std::vector<NodeId> results;
      for (std::size_t i = 0; i < stage.outputs.size(); ++i) {
        if (!is_dead(stage.outputs[i])) results.push_back(stage.formula.results[i]);
      }
      stage.formula.results = std::move(results);
      std::erase_if(stage.outputs, is_dead);
      if (stage.outputs.empty()) continue;
      stage = tidy(std::move(stage));
    }
    for (const Use& input : stage.inputs) is_read[input.tensor] = true;
  }
  std::erase_if(graph.stages, [](const Stage& stage) { return stage.outputs.empty(); });
  return graph;
}

}  // namespace kirsch::core
