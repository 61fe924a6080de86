#include "sweep/tuples.h"

#include <set>

#include "graph/passes/new_tensors.h"
#include "graph/passes/rewriter.h"
#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"
#include "sweep/halves.h"
#include "sweep/regions.h"

namespace kirsch::core {
namespace {

// Siblings are looked for this many stages ahead, which also bounds a tuple's length.
constexpr std::size_t sibling_reach = 8;
constexpr double least_tuple_points = 1024;

bool can_be_component(const Stage& stage, const Tensors& tensors) {
  return stage.formula.level_count() == 1 && stage.orders.empty() && !is_derived(stage, tensors) &&
         std::ssize(parallel_extents(stage)) < max_rank && std::ssize(stage.indices) < max_indices &&
         std::ssize(stage.inputs) < max_operands / i64{2 * sibling_reach} &&
         point_count(stage, ~u64{0}) >= least_tuple_points && !has_conditions(stage, tensors);
}

NodeId import_term(StageBuilder& builder, const Stage& stage) {
  return builder.import(value_of(stage, stage.formula.reduction->term))[0];
}

bool are_siblings(const Stage& a, const Stage& b, const Tensors& tensors) {
  const auto is_alike = [](const IndexInfo& x, const IndexInfo& y) {
    return x.size == y.size && x.is_reduction == y.is_reduction;
  };
  if (!can_be_component(b, tensors) || !std::ranges::equal(a.indices, b.indices, is_alike) ||
      a.formula.reduction->combine != b.formula.reduction->combine ||
      accumulator_type(a) != accumulator_type(b))
    return false;
  StageBuilder builder(a.indices);
  const NodeId first = import_term(builder, a);
  const NodeId second = import_term(builder, b);
  const Stage both = builder.untidied();
  const std::vector<FormulaNode>& nodes = both.formula.nodes;
  const std::vector<bool> is_in_first = nodes_needed_by(nodes, {first});
  const std::vector<bool> is_in_second = nodes_needed_by(nodes, {second});
  const std::vector<u64> indices = indices_of_nodes(both);
  std::set<int> vectors;
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    if (point_count(a, indices[id]) < point_count(a, ~u64{0})) continue;
    if (is_in_first[id] && is_in_second[id] && is_costly(nodes[id])) return true;
    if (nodes[id].op != Op::Read || point_count(a, parallel_indices(a)) > 1) continue;
    const int tensor = both.inputs[nodes[id].immediate].tensor;
    if (is_in_first[id] && tensors[tensor].role != Role::Counter) vectors.insert(tensor);
    if (is_in_second[id] && vectors.contains(tensor)) return true;
  }
  return false;
}

// The stages whose terms can be taken with those of stage `first`, itself among them.
std::vector<std::size_t> components_from(const Graph& graph, std::size_t first) {
  const std::vector<Stage>& stages = graph.stages;
  std::vector<std::size_t> components = {first};
  if (!can_be_component(stages[first], graph.tensors)) return components;
  std::set<int> written;
  for (std::size_t next = first + 1; next < std::min(stages.size(), first + sibling_reach); ++next) {
    for (const Use& output : stages[next - 1].outputs) written.insert(output.tensor);
    if (!stages[next].orders.empty()) break;
    const auto waits = [&](const Use& read) { return written.contains(read.tensor); };
    if (are_siblings(stages[first], stages[next], graph.tensors) &&
        std::ranges::none_of(value_of(stages[next], stages[next].formula.reduction->term).inputs, waits))
      components.push_back(next);
  }
  return components;
}

// Leaves each of the components its epilogue, and gives the reduction that must come before those.
Stage take_tuple(Graph& graph, const std::vector<std::size_t>& components) {
  const Stage lead = graph.stages[components[0]];
  const DType type = accumulator_type(lead);
  const int component = static_cast<int>(lead.indices.size());
  std::vector<IndexInfo> indices = lead.indices;
  std::string name = "component";
  while (std::ranges::count(indices, name, &IndexInfo::name) != 0) name += '_';
  indices.push_back({name, std::ssize(components), false});
  StageBuilder builder(indices);
  NodeBuilder& nodes = builder.nodes();
  const NodeId position =
      builder.read({plain_counter(graph.tensors), {Access::of_index(component)}}, DType::I32);
  NodeId term = no_node;
  for (std::size_t n = 0; n < components.size(); ++n) {
    const NodeId own = import_term(builder, graph.stages[components[n]]);
    const NodeId is_own =
        nodes.apply(Op::Equal, DType::Bool, position, nodes.constant(static_cast<double>(n), DType::I32));
    term = n == 0 ? own : nodes.apply(Op::Select, type, is_own, own, term);
  }
  builder.formula().reduction = {lead.formula.reduction->combine, term};
  std::vector<int> dimensions = indices_in(parallel_indices(lead));
  dimensions.insert(dimensions.begin(), component);
  Use results = add_tensor_over(graph.tensors, graph.tensors[lead.outputs[0].tensor].name + ".tuple", type,
                                {.indices = indices}, dimensions);
  builder.write(results, nodes.add({.op = Op::Reduced, .type = type}));
  for (std::size_t n = 0; n < components.size(); ++n) {
    results.accesses[0] = {.offset = static_cast<i64>(n)};
    graph.stages[components[n]] = tidy(epilogue_from(graph.stages[components[n]], results));
  }
  Stage tuple = builder.finish();
  // A sine and a cosine that each sibling computed are now computed once, and may be computed together.
  for (FormulaNode& node : tuple.formula.nodes) {
    if (node.op == Op::Sin || node.op == Op::Cos) node.fusing = Fusing::Anywhere;
  }
  return tuple;
}

}  // namespace

Graph gather_tuples(Graph graph) {
  for (std::size_t first = 0; first < graph.stages.size(); ++first) {
    const std::vector<std::size_t> components = components_from(graph, first);
    if (components.size() == 1) continue;
    Stage tuple = take_tuple(graph, components);
    graph.stages.insert(graph.stages.begin() + static_cast<std::ptrdiff_t>(first), std::move(tuple));
  }
  return graph;
}

bool has_tuple(const Graph& graph) {
  for (std::size_t first = 0; first + 1 < graph.stages.size(); ++first) {
    if (components_from(graph, first).size() > 1) return true;
  }
  return false;
}

}  // namespace kirsch::core
