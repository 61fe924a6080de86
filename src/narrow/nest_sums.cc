#include "narrow/nest_sums.h"

#include <algorithm>

#include "graph/passes/align.h"
#include "graph/passes/dataflow.h"
#include "graph/passes/stage_builder.h"
#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"

namespace kirsch::core {
namespace {

// Vectors will run along a parallel index, which should fill half of one.
constexpr i64 least_lanes_extent = 4;
constexpr int most_levels = 3;
// This leaves room for the indices and the operands that dots add.
constexpr std::size_t most_nested_indices = 24;
constexpr std::size_t most_nested_inputs = 64;

bool has_points(const Stage& stage) { return std::ranges::count(stage.indices, 0, &IndexInfo::size) == 0; }

// That of the whole dimension, since a split index will be joined again.
i64 extent_along(const Use& output, int index, const Tensors& tensors) {
  const auto has_index = [&](const Access& access) { return access.coefficient_of(index) != 0; };
  return typical_extent(tensors[output.tensor].shape[std::ranges::find_if(output.accesses, has_index) -
                                                     output.accesses.begin()]);
}

bool can_be_inner(const Stage& stage, const Tensors& tensors) {
  const Formula& formula = stage.formula;
  if (!formula.reduction || formula.reduction->combine != Op::Add || stage.outputs.size() != 1 ||
      !has_points(stage) || formula.level_count() >= most_levels ||
      tensors[stage.outputs[0].tensor].role != Role::Intermediate)
    return false;
  const DType type = formula.nodes[formula.reduction->term].type;
  const u64 reduced = indices_of_level(stage, 0);
  // Only the outermost sum can be cut.
  const bool is_short = point_count(stage, reduced) <= most_additions &&
                        std::ranges::all_of(indices_in(reduced),
                                            [&](int index) { return stage.indices[index].size.is_fixed(); });
  const auto is_reduced = [&](const Use& use) {
    const bool is_gathered =
        std::ranges::any_of(use.accesses, [](const Access& access) { return access.reach != 0; });
    return tensors[use.tensor].role != Role::Counter &&
           (is_gathered || (varying_indices(use, stage) & reduced) != 0);
  };
  return (is_integer(type) || (is_float(type) && is_short)) &&
         std::ranges::count_if(stage.inputs, is_reduced) >= 2 && touches_narrow_numbers(stage, tensors);
}

// Whether the outer term reads each inner sum once, and nothing else reads any.
bool reads_as_term(const Stage& outer, int operand, const Stage& inner, const Tensors& tensors) {
  const Use& use = outer.inputs[operand];
  std::vector<IndexInfo> all_parallel = outer.indices;
  for (IndexInfo& index : all_parallel) index.is_reduction = false;
  const std::vector<bool> is_in_results = nodes_needed_by(outer.formula.nodes, outer.formula.results);
  for (std::size_t id = 0; id < is_in_results.size(); ++id) {
    const FormulaNode& node = outer.formula.nodes[id];
    if (operand_of(node) == operand && (is_in_results[id] || node.op == Op::Subscript)) return false;
  }
  return !use.fill && is_one_to_one(use, all_parallel, tensors[use.tensor].shape) &&
         outer.indices.size() + inner.indices.size() <= most_nested_indices &&
         outer.inputs.size() + inner.inputs.size() <= most_nested_inputs;
}

std::optional<Stage> nested(Stage outer, int operand, Stage inner, const Tensors& tensors) {
  std::optional<Alignment> alignment =
      align(outer.indices, outer.inputs[operand], inner.indices, inner.outputs[0]);
  if (!alignment || !keeps_blocks_whole(outer, alignment->reader, tensors)) return std::nullopt;
  if (!alignment->reader.empty()) substitute_indices(outer, alignment->reader);
  std::vector<IndexInfo> indices = std::move(alignment->indices);
  for (std::size_t index = 0; index < inner.indices.size(); ++index) {
    IndexInfo added = inner.indices[index];
    if (!added.is_reduction) continue;
    ++added.level;
    while (std::ranges::count(indices, added.name, &IndexInfo::name) != 0) added.name += '_';
    alignment->writer[index] = Access::of_index(static_cast<int>(indices.size()));
    indices.push_back(std::move(added));
  }
  if (!keeps_blocks_whole(inner, alignment->writer, tensors)) return std::nullopt;
  substitute_indices(inner, alignment->writer);
  for (FormulaNode& node : inner.formula.nodes) node.immediate += node.op == Op::Reduced ? 1 : 0;

  StageBuilder builder(std::move(indices));
  const NodeId sum = builder.import(inner)[0];
  std::vector<Reduction> levels = builder.formula().inner;
  levels.insert(levels.begin(), builder.formula().level(0));
  const std::vector<NodeId> results = builder.import(
      outer, [&](NodeId id) { return operand_of(outer.formula.nodes[id]) == operand ? sum : no_node; });
  builder.formula().inner = std::move(levels);
  for (std::size_t number = 0; number < results.size(); ++number)
    builder.write(outer.outputs[number], results[number]);
  return builder.finish();
}

// What else a nested stage reads for each term, such as a second sum, is best contiguous along its vectors.
void lay_along_lanes(const Stage& stage, int lanes_index, const std::vector<Wiring>& wirings,
                     Tensors& tensors) {
  for (const Use& use : stage.inputs) {
    TensorInfo& tensor = tensors[use.tensor];
    const auto lanes = std::ranges::find(use.accesses, Access::of_index(lanes_index)) - use.accesses.begin();
    const u64 indices = varying_indices(use, stage);
    const bool is_outer = (indices & indices_of_level(stage, 0)) != 0 &&
                          (indices & indices_of_level(stage, stage.formula.level_count() - 1)) == 0;
    if (tensor.role != Role::Intermediate || wirings[use.tensor].readers.size() != 1 ||
        lanes == std::ssize(use.accesses) || !is_outer || tensor.layout != row_major(tensor.shape))
      continue;
    Shape order = tensor.shape;
    std::rotate(order.begin() + lanes, order.begin() + lanes + 1, order.end());
    tensor.layout = row_major(order);
    std::rotate(tensor.layout.begin() + lanes, tensor.layout.end() - 1, tensor.layout.end());
  }
}

}  // namespace

Graph nest_sums(Graph graph) {
  const std::vector<Wiring> wirings = wiring_of(graph);
  for (Stage& outer : graph.stages) {
    if (!outer.formula.reduction || !has_points(outer)) continue;
    const int lanes_index = likely_lanes_index(outer, ~u64{0}, graph.tensors);
    if (lanes_index < 0 || extent_along(outer.outputs[0], lanes_index, graph.tensors) < least_lanes_extent)
      continue;
    // Of several, the one with the most work.
    const Stage* inner = nullptr;
    int operand = 0;
    for (int number = 0; number < std::ssize(outer.inputs); ++number) {
      const Wiring& wiring = wirings[outer.inputs[number].tensor];
      if (wiring.writer.stage < 0 || wiring.readers.size() != 1) continue;
      const Stage& writer = graph.stages[wiring.writer.stage];
      if (can_be_inner(writer, graph.tensors) && reads_as_term(outer, number, writer, graph.tensors) &&
          (inner == nullptr || point_count(writer, ~u64{0}) > point_count(*inner, ~u64{0})))
        std::tie(inner, operand) = std::pair(&writer, number);
    }
    if (std::optional<Stage> joined =
            inner != nullptr ? nested(outer, operand, *inner, graph.tensors) : std::nullopt)
      outer = *std::move(joined);
  }
  graph = remove_dead_stages(std::move(graph));
  for (const Stage& stage : graph.stages) {
    if (!stage.formula.inner.empty())
      lay_along_lanes(stage, likely_lanes_index(stage, ~u64{0}, graph.tensors), wirings, graph.tensors);
  }
  return graph;
}

}  // namespace kirsch::core
