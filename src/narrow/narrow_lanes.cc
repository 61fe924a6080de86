#include "narrow/narrow_lanes.h"

#include <algorithm>

#include "graph/passes/dataflow.h"
#include "graph/passes/rewriter.h"
#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"
#include "ir/stride.h"
#include "narrow/ranges.h"
#include "narrow/retype.h"

namespace kirsch::core {
namespace {

// The shortest vector has 16 bytes.
constexpr i64 least_narrow_row = 16;

// Narrow lanes are never transposed or gathered, so every operand must be nearly contiguous along one index.
bool has_long_rows(const Stage& stage, const Tensors& tensors) {
  const auto is_row = [&](int index) {
    const auto is_near = [&](const Use& use) {
      return tensors[use.tensor].role == Role::Counter ||
             std::abs(stride_along(use, index, tensors)) <= most_interleaved;
    };
    return typical_extent(stage.indices[index].size) >= least_narrow_row &&
           std::ranges::all_of(stage.inputs, is_near) && std::ranges::all_of(stage.outputs, is_near);
  };
  for (int index = 0; index < std::ssize(stage.indices); ++index) {
    if (is_row(index)) return true;
  }
  return false;
}

void narrow_intermediates(Graph& graph) {
  const std::vector<Wiring> wirings = wiring_of(graph);
  Tensors& tensors = graph.tensors;
  std::vector<bool> is_changed(tensors.size());
  for (std::size_t number = 0; number < tensors.size(); ++number) {
    TensorInfo& tensor = tensors[number];
    if (tensor.role != Role::Intermediate || !tensor.values || tensor.is_derived ||
        wirings[number].writer.stage < 0)
      continue;
    Range range{static_cast<Number>(tensor.values->least), static_cast<Number>(tensor.values->most)};
    // A sum of dots needs its output for its partial results, and broadcasts a word faster than a byte.
    // A subscript goes straight into an address.
    bool is_free = !has_dot(graph.stages[wirings[number].writer.stage]);
    for (const auto [stage, operand] : wirings[number].readers) {
      const std::optional<u64> fill = graph.stages[stage].inputs[operand].fill;
      is_free &=
          !has_dot(graph.stages[stage]) && (tensor.type != DType::I64 || !has_subscript(graph.stages[stage]));
      if (fill) range = hull(range, {number_of_bits(*fill, tensor.type), number_of_bits(*fill, tensor.type)});
    }
    if (!is_free || bytes_of(smallest_type_for(range)) >= bytes_of(tensor.type)) continue;
    const DType old = std::exchange(tensor.type, smallest_type_for(range));
    is_changed[number] = true;
    for (const auto [stage, operand] : wirings[number].readers) {
      std::optional<u64>& fill = graph.stages[stage].inputs[operand].fill;
      if (fill) fill = bits_of_integer(to_integer(*fill, old), tensor.type);
    }
  }
  const auto has_changed = [&](const Use& use) { return is_changed[use.tensor]; };
  for (Stage& stage : graph.stages) {
    if (std::ranges::none_of(stage.inputs, has_changed) && std::ranges::none_of(stage.outputs, has_changed))
      continue;
    Rewriter rewriter(stage);
    NodeBuilder& nodes = rewriter.nodes();
    rewriter.run([&](NodeId /*id*/, FormulaNode node) {
      if (node.op != Op::Read || !has_changed(stage.inputs[node.immediate])) return no_node;
      const DType old = std::exchange(node.type, tensors[stage.inputs[node.immediate].tensor].type);
      return nodes.convert(nodes.add(node), old);
    });
    std::vector<NodeId>& results = rewriter.stage().formula.results;
    for (std::size_t number = 0; number < results.size(); ++number)
      results[number] = nodes.convert(results[number], tensors[stage.outputs[number].tensor].type);
    stage = std::move(rewriter).finish();
  }
}

void mark_fitting_conversions(Stage& stage, const Tensors& tensors) {
  const std::vector<Range> ranges = node_ranges(stage, tensors);
  std::vector<FormulaNode>& nodes = stage.formula.nodes;
  for (FormulaNode& node : nodes) {
    if (node.op != Op::Convert || !is_integer(node.type)) continue;
    const DType from = nodes[node.arguments[0]].type;
    if (is_integer(from) && !range_of_type(from).fits(node.type) && ranges[node.arguments[0]].fits(node.type))
      node.immediate = value_fits;
  }
}

}  // namespace

Graph narrow_lanes(Graph graph, const Target& target) {
  narrow_intermediates(graph);
  for (Stage& stage : std::exchange(graph.stages, {})) {
    const bool has_integers = std::ranges::any_of(
        stage.formula.nodes, [](const FormulaNode& node) { return is_integer(node.type); });
    const bool has_narrow_lanes =
        target.isa != Isa::Generic && stage.formula.inner.empty() && has_long_rows(stage, graph.tensors);
    for (int bytes = has_narrow_lanes ? 1 : 4; has_integers && bytes <= 4; bytes *= 2) {
      // A derived constant cannot read another.
      std::vector<Stage> derived;
      const std::size_t tensor_count = graph.tensors.size();
      std::optional<Stage> narrowed = retyped(stage, bytes, graph.tensors, target.isa, derived);
      if (!narrowed || (!derived.empty() && is_derived(stage, graph.tensors))) {
        graph.tensors.resize(tensor_count);
        continue;
      }
      std::ranges::move(derived, std::back_inserter(graph.stages));
      stage = *std::move(narrowed);
      break;
    }
    if (has_integers) mark_fitting_conversions(stage, graph.tensors);
    graph.stages.push_back(std::move(stage));
  }
  return graph;
}

}  // namespace kirsch::core
