#include "narrow/derive_constants.h"

#include <algorithm>
#include <map>

#include "graph/passes/new_tensors.h"
#include "graph/passes/rewriter.h"
#include "graph/passes/stage_builder.h"
#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"
#include "narrow/ranges.h"

namespace kirsch::core {
namespace {

// With one row, the constants' bytes are the limit.
constexpr double most_growth = 2;
constexpr double most_unpacked_growth = 16;
// Each value is extracted to be judged, so a bound keeps the pass linear.
constexpr std::size_t most_searched_nodes = 512;

class ScaleFinder {
 public:
  ScaleFinder(const Stage& stage, const Tensors& tensors)
      : stage_(stage),
        nodes_(stage.formula.nodes),
        tensors_(tensors),
        ranges_(node_ranges(stage, tensors)),
        indices_(indices_of_nodes(stage)) {}

  // With the type that each is kept in.
  [[nodiscard]] std::map<NodeId, DType> find() const {
    const Formula& formula = stage_.formula;
    std::vector<bool> is_wanted(nodes_.size());
    for (int level = 0; level + 1 < formula.level_count(); ++level)
      is_wanted[formula.level(level).term] = true;
    std::map<NodeId, DType> found;
    for (auto id = static_cast<NodeId>(nodes_.size()); id-- > 0;) {
      if (!is_wanted[id] || std::ssize(found) == most_derived_values) continue;
      if (const std::optional<DType> type = type_to_keep(id)) {
        found[id] = *type;
        continue;
      }
      for (const NodeId argument : nodes_[id].arguments) {
        if (argument != no_node) is_wanted[argument] = true;
      }
    }
    return found;
  }

 private:
  [[nodiscard]] std::optional<DType> type_to_keep(NodeId id) const {
    const FormulaNode& node = nodes_[id];
    const u64 indices = indices_[id];
    const bool widens =
        node.op == Op::Convert && (bytes_of(node.type) > bytes_of(nodes_[node.arguments[0]].type) ||
                                   (is_float(node.type) && is_integer(nodes_[node.arguments[0]].type)));
    const int lanes_index = likely_lanes_index(stage_, ~u64{0}, tensors_);
    if (indices == ~u64{0} || (indices & indices_of_level(stage_, 0)) == 0 ||
        ((indices >> lanes_index) & 1) == 0 || widens || node.op == Op::Subscript)
      return std::nullopt;
    const Stage value = value_of(stage_, id);
    if (!is_known(value, tensors_)) return std::nullopt;
    const DType type = is_integer(node.type) ? smallest_type_for(ranges_[id]) : node.type;
    double source_bytes = 0;
    for (const Use& use : value.inputs) {
      if (tensors_[use.tensor].role == Role::Constant)
        source_bytes += elements_read(use, stage_, tensors_) * bytes_of(tensors_[use.tensor].type);
    }
    // A byte is the least that can be kept, and a gather costs more than any traffic that it saves.
    const bool is_small =
        point_count(stage_, indices) * bytes_of(type) <=
        (bytes_of(type) == 1 || has_subscript(value) ? most_unpacked_growth : most_growth) * source_bytes;
    return is_small ? std::optional(type) : std::nullopt;
  }

  const Stage& stage_;
  const std::vector<FormulaNode>& nodes_;
  const Tensors& tensors_;
  std::vector<Range> ranges_;
  std::vector<u64> indices_;
};

}  // namespace

DerivedValue derive_value(const Stage& stage, NodeId node, DType type, Tensors& tensors, Isa isa) {
  Stage value = value_of(stage, node);
  const u64 indices = indices_of_nodes(value).back();
  const auto named = std::ranges::find_if(
      value.inputs, [&](const Use& use) { return tensors[use.tensor].role == Role::Constant; });
  const std::string stem =
      tensors[(named != value.inputs.end() ? *named : stage.outputs[0]).tensor].name + ".derived";
  const Use use = add_tensor_along(
      tensors, {stem, type, indices_in(indices), true, likely_lanes_index(stage, indices, tensors)},
      stage.indices, isa);
  StageBuilder builder(value.indices);
  builder.write(use, builder.nodes().convert(builder.import(value)[0], type));
  Stage derivation = builder.finish();
  note_ranges(derivation, tensors);
  return {std::move(derivation), use};
}

Graph derive_scales(Graph graph, Isa isa) {
  for (Stage& stage : std::exchange(graph.stages, {})) {
    const std::map<NodeId, DType> scales =
        stage.formula.inner.empty() || stage.formula.nodes.size() > most_searched_nodes
            ? std::map<NodeId, DType>{}
            : ScaleFinder(stage, graph.tensors).find();
    if (!scales.empty()) {
      Rewriter rewriter(stage);
      rewriter.run([&](NodeId id, const FormulaNode& node) {
        if (!scales.contains(id)) return no_node;
        auto [derivation, use] = derive_value(stage, id, scales.at(id), graph.tensors, isa);
        graph.stages.push_back(std::move(derivation));
        return rewriter.nodes().convert(rewriter.read(use, scales.at(id)), node.type);
      });
      stage = std::move(rewriter).finish();
    }
    graph.stages.push_back(std::move(stage));
  }
  return graph;
}

}  // namespace kirsch::core
