#include "graph/passes/inline_cheap.h"

#include <algorithm>
#include <numeric>

#include "graph/passes/align.h"
#include "graph/passes/dataflow.h"
#include "graph/passes/recompute.h"
#include "graph/passes/stage_builder.h"
#include "graph/passes/work.h"

namespace kirsch::core {
namespace {

// In the units of `rough_cycles`, for data that the search will keep in cache.
constexpr double load_cycles = 1;
constexpr double broadcast_cycles = 0.25;
constexpr double store_cycles = 3;
// A derivation grows as derivations are inlined into it; a bound keeps the pass linear.
constexpr std::size_t most_derivation_nodes = 48;

// How a tensor is read, over the whole program.
struct Demand {
  double reads = 0;
  // By a gather, with a fill, or again and again in a reduction's term: then only a view can stand in for it.
  bool needs_memory = false;
};

std::vector<Demand> demands_of(const Graph& graph) {
  std::vector<Demand> demands(graph.tensors.size());
  for (const Stage& stage : graph.stages) {
    const std::vector<double> counts = evaluation_counts(stage);
    for (std::size_t id = 0; id < counts.size(); ++id) {
      const FormulaNode& node = stage.formula.nodes[id];
      if (node.op != Op::Read) continue;
      const Use& read = stage.inputs[node.immediate];
      const bool is_reused =
          stage.formula.reduction && counts[id] > point_count(stage, varying_indices(read, stage));
      demands[read.tensor].reads += counts[id];
      demands[read.tensor].needs_memory |= is_reused || read.fill || node.arguments[0] != no_node;
    }
  }
  return demands;
}

// `is_work_shared`: the writer computes other things too, so that its work may be done in any case.
bool is_cheaper_than_storing(const Stage& derivation, const Demand& demand, bool is_work_shared) {
  const double elements = point_count(derivation, varying_indices(derivation.outputs[0], derivation));
  if (demand.needs_memory || elements == 0) return false;
  const double reads = demand.reads / elements;
  if ((reads > 1 || is_work_shared) && std::ranges::any_of(derivation.formula.nodes, is_costly)) return false;
  double cycles = 0;
  for (const FormulaNode& node : derivation.formula.nodes) cycles += rough_cycles(node);
  for (const Use& input : derivation.inputs) {
    cycles += point_count(derivation, varying_indices(input, derivation)) < elements ? broadcast_cycles
                                                                                     : load_cycles;
  }
  return reads * cycles < (is_work_shared ? 0 : cycles) + store_cycles + (reads * load_cycles);
}

// Goes through the stages in order, so that a derivation has had its own inputs inlined.
// `is_wanted(derivation, writer)` picks the derivations.
template <class IsWanted>
Graph inline_chosen(Graph graph, IsWanted is_wanted) {
  Derivations derivations;
  for (Stage& stage : graph.stages) {
    if (!derivations.empty())
      stage = recompute_inputs(std::move(stage), derivations, graph.tensors, PaddedReads::Keep);
    if (stage.formula.reduction && stage.outputs.size() == 1) continue;
    // A later result may be computed from an earlier one that is stored.
    std::vector<int> order(stage.outputs.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int i) {
      return std::pair(stage.formula.results[i], graph.tensors[stage.outputs[i].tensor].role);
    });
    std::unordered_map<NodeId, Use> stored;
    for (const int i : order) {
      const Use& output = stage.outputs[i];
      const NodeId result = stage.formula.results[i];
      std::optional<Stage> derivation;
      if (graph.tensors[output.tensor].role == Role::Intermediate)
        derivation = extract(stage, {result}, {output}, stored, most_derivation_nodes);
      if (derivation && is_wanted(*derivation, stage)) {
        derivations.emplace(output.tensor, tidy(std::move(*derivation)));
      } else if (i != order.back() && stage.formula.nodes[result].op != Op::Constant) {
        stored.emplace(result, output);
      }
    }
  }
  return derivations.empty() ? std::move(graph) : remove_dead_stages(std::move(graph));
}

}  // namespace

Graph inline_views(Graph graph) {
  if (std::ranges::none_of(graph.stages, is_view)) return graph;
  const std::vector<Wiring> wirings = wiring_of(graph);
  std::vector<bool> is_written_in_place(graph.tensors.size());
  for (const Stage& stage : graph.stages) {
    if (!is_view(stage) || stage.inputs.size() != 1) continue;
    const Use& source = stage.inputs[0];
    const TensorInfo& tensor = graph.tensors[source.tensor];
    const Wiring& wiring = wirings[source.tensor];
    // The Graph may be a part of a program, whose earlier stages it lacks.
    is_written_in_place[stage.outputs[0].tensor] =
        tensor.role == Role::Intermediate && wiring.writer.stage >= 0 && wiring.readers.size() == 1 &&
        is_one_to_one(source, stage.indices, tensor.shape) &&
        (is_written_in_place[source.tensor] || !is_view(graph.stages[wiring.writer.stage]));
  }
  return inline_chosen(std::move(graph), [&](const Stage& derivation, const Stage&) {
    return is_view(derivation) && !is_written_in_place[derivation.outputs[0].tensor];
  });
}

Graph inline_widenings(Graph graph) {
  return inline_chosen(std::move(graph), [](const Stage& derivation, const Stage&) {
    const std::vector<FormulaNode>& nodes = derivation.formula.nodes;
    return nodes.size() == 2 && nodes[0].op == Op::Read && nodes[1].op == Op::Convert &&
           is_integer(nodes[0].type) && is_integer(nodes[1].type) &&
           bytes_of(nodes[0].type) < std::min(4, bytes_of(nodes[1].type));
  });
}

Graph inline_cheap_values(Graph graph) {
  const std::vector<Demand> demands = demands_of(graph);
  return inline_chosen(std::move(graph), [&](const Stage& derivation, const Stage& writer) {
    return is_view(derivation) || is_cheaper_than_storing(derivation, demands[derivation.outputs[0].tensor],
                                                          writer.outputs.size() > 1);
  });
}

}  // namespace kirsch::core
