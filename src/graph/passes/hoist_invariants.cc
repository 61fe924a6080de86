#include "graph/passes/hoist_invariants.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <map>

#include "graph/passes/stage_builder.h"
#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"

namespace kirsch::core {
namespace {

// Below these, a stage and a load cost about what they save.
constexpr double fewest_repeats = 4;
constexpr double fewest_evaluations = 1024;
constexpr double fewest_position_repeats = 3;
// No more are tiled together, and a bound keeps the pass linear.
constexpr std::size_t most_passed_stages = 16;

struct Dependence {
  u64 indices = 0;
  bool on_reduction = false;
  bool on_costly = false;
};

// In an exposed Graph, regions will do away with what is computed from counters alone, if it stays in sight.
std::vector<bool> index_arithmetic_in(const Stage& stage, const Graph& graph) {
  std::vector<bool> is_of_indices;
  for (const FormulaNode& node : stage.formula.nodes) {
    const bool reads_data =
        node.op == Op::Read && graph.tensors[stage.inputs[node.immediate].tensor].role != Role::Counter;
    is_of_indices.push_back(
        graph.is_exposed && !reads_data && !is_float(node.type) && node.op != Op::Reduced &&
        std::ranges::all_of(node.arguments, [&](NodeId id) { return id == no_node || is_of_indices[id]; }));
  }
  return is_of_indices;
}

std::vector<Dependence> dependences_of(const Stage& stage, const Graph& graph) {
  const std::vector<bool> is_of_indices = index_arithmetic_in(stage, graph);
  std::vector<Dependence> dependences;
  for (const FormulaNode& node : stage.formula.nodes) {
    Dependence own{node.op == Op::Read ? varying_indices(stage.inputs[node.immediate], stage) : 0,
                   node.op == Op::Reduced,
                   is_costly(node) && node.op != Op::Subscript && !is_of_indices[dependences.size()]};
    for (const NodeId argument : node.arguments) {
      if (argument == no_node) continue;
      own.indices |= dependences[argument].indices;
      own.on_reduction |= dependences[argument].on_reduction;
      own.on_costly |= dependences[argument].on_costly;
    }
    dependences.push_back(own);
  }
  return dependences;
}

double largest_operand(const Stage& stage, const std::vector<TensorInfo>& tensors) {
  i64 largest = typical_count(tensors[stage.outputs[0].tensor].shape);
  for (const Use& input : stage.inputs) {
    if (tensors[input.tensor].role != Role::Counter)
      largest = std::max(largest, typical_count(tensors[input.tensor].shape));
  }
  return static_cast<double>(largest);
}

// The outermost nodes that are worth hoisting, by the indices that they depend on. One that depends on none
// is left for the lowering, which computes it ahead of the loops.
std::map<u64, std::vector<NodeId>> choose_invariants(const Stage& stage, const Graph& graph) {
  const std::vector<TensorInfo>& tensors = graph.tensors;
  const Formula& formula = stage.formula;
  if (std::ranges::none_of(formula.nodes, is_costly) || stage.indices.size() < 2) return {};
  const std::vector<Dependence> dependences = dependences_of(stage, graph);
  const std::vector<double> counts = evaluation_counts(stage);
  const double most_elements = largest_operand(stage, tensors);
  std::vector<bool> is_needed(formula.nodes.size());
  for (const NodeId result : formula.results) is_needed[result] = true;
  if (formula.reduction) is_needed[formula.reduction->term] = true;

  std::map<u64, std::vector<NodeId>> chosen;
  i64 room = max_operands - std::ssize(stage.inputs) - std::ssize(stage.outputs);
  for (auto id = static_cast<NodeId>(formula.nodes.size()); id-- > 0;) {
    if (!is_needed[id]) continue;
    const auto [indices, on_reduction, on_costly] = dependences[id];
    const double elements = point_count(stage, indices);
    if (on_costly && !on_reduction && formula.nodes[id].op != Op::Subscript && indices != 0 &&
        std::popcount(indices) <= max_rank && elements <= most_elements &&
        counts[id] >= std::max(fewest_repeats * elements, fewest_evaluations) && room-- > 0) {
      chosen[indices].push_back(id);
      continue;
    }
    for (const NodeId argument : formula.nodes[id].arguments) {
      if (argument != no_node) is_needed[argument] = true;
    }
  }
  return chosen;
}

// Whether a value that depends on `indices` may go unused, because a sum over another index can be empty.
bool may_go_unused(const Stage& stage, u64 indices) {
  for (std::size_t index = 0; index < stage.indices.size(); ++index) {
    const IndexInfo& info = stage.indices[index];
    if (((indices >> index) & 1) == 0 && info.is_reduction && info.size.least() <= 0) return true;
  }
  return false;
}

// A constant that is added last stays, and becomes a displacement.
std::map<u64, std::vector<NodeId>> choose_positions(const Stage& stage, const Graph& graph) {
  const std::vector<TensorInfo>& tensors = graph.tensors;
  const std::vector<FormulaNode>& nodes = stage.formula.nodes;
  // A derived constant reads no intermediate.
  if (!has_subscript(stage) || is_derived(stage, tensors)) return {};
  const std::vector<Dependence> dependences = dependences_of(stage, graph);
  const std::vector<double> counts = evaluation_counts(stage);
  std::map<u64, std::vector<NodeId>> chosen;
  i64 room = max_operands - std::ssize(stage.inputs) - std::ssize(stage.outputs);
  for (const FormulaNode& node : nodes) {
    if (node.op != Op::Subscript) continue;
    NodeId id = node.arguments[0];
    if (nodes[id].op == Op::Add && nodes[nodes[id].arguments[1]].op == Op::Constant)
      id = nodes[id].arguments[0];
    const auto [indices, on_reduction, on_costly] = dependences[id];
    const double elements = point_count(stage, indices);
    // The check of a read that never happens must not fail.
    if (may_go_unused(stage, indices)) continue;
    if (nodes[id].op != Op::Read && !on_reduction && indices != 0 && std::popcount(indices) <= max_rank &&
        elements <= largest_operand(stage, tensors) &&
        counts[id] >= std::max(fewest_position_repeats * elements, fewest_evaluations) &&
        std::ranges::count(chosen[indices], id) == 0 && room-- > 0)
      chosen[indices].push_back(id);
  }
  std::erase_if(chosen, [](const auto& entry) { return entry.second.empty(); });
  return chosen;
}

// Inlining renumbers tensors, so one that an earlier pass hoisted may have the next number in its name.
std::string unused_name(const std::vector<TensorInfo>& tensors, const std::string& stem) {
  for (std::size_t number = tensors.size();; ++number) {
    std::string name = fmt::format("{}.h{}", stem, number);
    if (std::ranges::find(tensors, name, &TensorInfo::name) == tensors.end()) return name;
  }
}

// A new intermediate with a dimension for each of `indices`.
Use add_intermediate(std::vector<TensorInfo>& tensors, const Stage& stage, u64 indices, DType type) {
  Use use{static_cast<int>(tensors.size()), {}};
  Shape shape;
  for (; indices != 0; indices &= indices - 1) {
    use.accesses.push_back(Access::of_index(std::countr_zero(indices)));
    shape.push_back(stage.indices[std::countr_zero(indices)].size);
  }
  tensors.push_back({unused_name(tensors, tensors[stage.outputs[0].tensor].name), type, Role::Intermediate,
                     shape, row_major(shape)});
  return use;
}

// Appends the hoisted stages, and then what is left of `stage`.
void append_hoisted(Stage stage, Graph& graph, decltype(&choose_invariants) choose) {
  std::unordered_map<NodeId, Use> hoisted;
  for (const auto& [indices, values] : choose(stage, graph)) {
    std::vector<Use> outputs;
    for (const NodeId value : values)
      outputs.push_back(add_intermediate(graph.tensors, stage, indices, stage.formula.nodes[value].type));
    Stage part = extract(stage, values, outputs, hoisted, std::numeric_limits<std::size_t>::max()).value();
    for (IndexInfo& index : part.indices) index.is_reduction = false;
    append_hoisted(tidy(std::move(part)), graph, choose);
    for (std::size_t i = 0; i < values.size(); ++i) hoisted.emplace(values[i], outputs[i]);
  }
  if (!hoisted.empty()) {
    StageBuilder builder(stage.indices);
    const std::vector<NodeId> results = builder.import(stage, [&](NodeId id) {
      return hoisted.contains(id) ? builder.read(hoisted.at(id), stage.formula.nodes[id].type) : no_node;
    });
    for (std::size_t i = 0; i < results.size(); ++i) builder.write(stage.outputs[i], results[i]);
    stage = builder.finish();
  }
  graph.stages.push_back(std::move(stage));
}

}  // namespace

Graph hoist_invariants(Graph graph) {
  for (Stage& stage : std::exchange(graph.stages, {}))
    append_hoisted(std::move(stage), graph, choose_invariants);
  return graph;
}

Graph hoist_subscripts(Graph graph) {
  std::vector<Stage>& stages = graph.stages;
  for (Stage& stage : std::exchange(stages, {})) {
    const std::size_t first = stages.size();
    append_hoisted(std::move(stage), graph, choose_positions);
    for (std::size_t hoisted = first; hoisted + 1 < stages.size(); ++hoisted) {
      const auto feeds = [&](const Use& output) {
        return std::ranges::count(stages[hoisted].inputs, output.tensor, &Use::tensor) != 0;
      };
      std::size_t place = hoisted;
      while (place > 0 && hoisted - place < most_passed_stages &&
             std::ranges::none_of(stages[place - 1].outputs, feeds))
        --place;
      const auto at = [&](std::size_t number) {
        return stages.begin() + static_cast<std::ptrdiff_t>(number);
      };
      std::rotate(at(place), at(hoisted), at(hoisted + 1));
    }
  }
  return graph;
}

}  // namespace kirsch::core
