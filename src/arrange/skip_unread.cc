#include "arrange/skip_unread.h"

#include <algorithm>

#include "graph/passes/align.h"
#include "graph/passes/dataflow.h"
#include "graph/passes/recompute.h"
#include "graph/passes/work.h"

namespace kirsch::core {
namespace {

// Cutting off less is not worth rows that no longer start on lines, or no longer merge.
constexpr double most_kept_share = 0.75;
// A smaller stage takes no longer than its call.
constexpr double least_skipped_points = 1024;

// The positions of one dimension that a tensor's readers touch, if those are a small part of it at every run.
std::optional<Span> part_read(const Graph& graph, const Wiring& wiring, int tensor, std::size_t dimension) {
  std::optional<Span> part;
  for (const Port port : wiring.readers) {
    const Stage& reader = graph.stages[port.stage];
    const Access& access = reader.inputs[port.operand].accesses[dimension];
    const Shape extents = extents_of(reader.indices);
    if (!reader.orders.empty() || access.reach != 0 || !is_fixed(access, extents)) return std::nullopt;
    const Span span = span_of(access, typical_sizes(extents));
    part = part ? Span{std::min(part->first, span.first), std::max(part->last, span.last)} : span;
  }
  const Size extent = graph.tensors[tensor].shape[dimension];
  const bool is_small =
      part && part->first >= 0 && is_at_most(part->last + 1, extent) &&
      static_cast<double>(part->extent()) <= most_kept_share * static_cast<double>(extent.typical());
  return is_small ? part : std::nullopt;
}

// The part to keep of a dimension of a stage's result, if it can be cut.
std::optional<Span> part_to_keep(const Graph& graph, const std::vector<Wiring>& wirings, const Stage& stage,
                                 std::size_t dimension) {
  const Use& result = stage.outputs[0];
  const TensorInfo& tensor = graph.tensors[result.tensor];
  const auto is_blocked = [&](const Use& use) {
    return std::ranges::any_of(graph.tensors[use.tensor].layout,
                               [](const Axis& axis) { return axis.block != 0; });
  };
  if (stage.outputs.size() != 1 || !stage.orders.empty() || tensor.role != Role::Intermediate ||
      !result.accesses[dimension].is_plain())
    return std::nullopt;
  const std::optional<Span> part = part_read(graph, wirings[result.tensor], result.tensor, dimension);
  return part && tensor.layout == row_major(tensor.shape) && std::ranges::none_of(stage.inputs, is_blocked)
             ? part
             : std::nullopt;
}

void keep_part(Graph& graph, const Wiring& wiring, std::size_t dimension, Span part) {
  Stage& stage = graph.stages[wiring.writer.stage];
  const int index = stage.outputs[0].accesses[dimension].terms[0].index;
  IndexValues values = identity_values(stage.indices.size());
  values[index].offset = part.first;
  stage.indices[index].size = part.extent();
  for (Use& use : stage.inputs) use = substitute_indices(std::move(use), values);
  TensorInfo& tensor = graph.tensors[stage.outputs[0].tensor];
  tensor.shape[dimension] = part.extent();
  tensor.layout = row_major(tensor.shape);
  for (const Port reader : wiring.readers)
    graph.stages[reader.stage].inputs[reader.operand].accesses[dimension].offset -= part.first;
}

// Returns the points that it saves in stages that compute.
double shrink_stages(Graph& graph) {
  const std::vector<Wiring> wirings = wiring_of(graph);
  double saved_points = 0;
  for (std::size_t number = graph.stages.size(); number-- > 0;) {
    const Stage& stage = graph.stages[number];
    const double points = point_count(stage, ~u64{0});
    for (std::size_t d = 0; d < stage.outputs[0].accesses.size(); ++d) {
      if (const std::optional<Span> part = part_to_keep(graph, wirings, stage, d))
        keep_part(graph, wirings[stage.outputs[0].tensor], d, *part);
    }
    if (!is_view(stage)) saved_points += points - point_count(stage, ~u64{0});
  }
  return saved_points;
}

}  // namespace

Graph skip_unread(Graph graph) {
  graph = remove_dead_stages(std::move(graph));
  shrink_stages(graph);
  return graph;
}

bool has_unread_work(const Graph& graph) {
  if (graph.stages.size() < 2) return false;
  Graph copy = graph;
  return shrink_stages(copy) >= least_skipped_points;
}

}  // namespace kirsch::core
