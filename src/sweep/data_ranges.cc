#include "sweep/data_ranges.h"

#include "graph/passes/new_tensors.h"
#include "graph/passes/rewriter.h"
#include "graph/passes/stage_builder.h"
#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"

namespace kirsch::core {

std::vector<DataBound> data_bounds_of(const Stage& stage, int index, const Tensors& tensors) {
  std::vector<DataBound> bounds;
  if (!stage.formula.reduction || stage.indices[index].is_reduction || !stage.orders.empty()) return bounds;
  const std::vector<FormulaNode>& nodes = stage.formula.nodes;
  const std::vector<u64> indices = indices_of_nodes(stage);
  const auto is_counter = [&](const Use& use) { return tensors[use.tensor].role == Role::Counter; };
  for (NodeId id = 0; id < std::ssize(nodes); ++id) {
    for (int side = 0; side < 2 && (nodes[id].op == Op::Less || nodes[id].op == Op::LessEqual); ++side) {
      const NodeId data = nodes[id].arguments.at(side);
      const FormulaNode& count = nodes[nodes[id].arguments.at(1 - side)];
      if (count.op != Op::Read || (indices[data] & ~(u64{1} << index)) != 0 ||
          (count.type != DType::I32 && count.type != DType::I64))
        continue;
      const Use& counter = stage.inputs[count.immediate];
      const u64 counted = varying_indices(counter, stage);
      if (!is_counter(counter) || counted == 0 || (counted & ~indices_of_level(stage, 0)) != 0 ||
          std::ranges::all_of(value_of(stage, data).inputs, is_counter))
        continue;
      bounds.push_back({id, side, ends_of(counter.accesses[0], extents_of(stage.indices)), side == 1});
    }
  }
  return bounds;
}

Stage store_bound(const Stage& stage, int index, const DataBound& bound, Itinerary& itinerary) {
  const Stage data = value_of(stage, stage.formula.nodes[bound.test].arguments.at(bound.side));
  StageBuilder builder(data.indices);
  NodeId value = builder.import(data)[0];
  const DType type = builder.nodes()[value].type;
  for (const auto& [op, limit] :
       {std::pair(Op::Maximum, bound.counted.first - 1), std::pair(Op::Minimum, bound.counted.last + 1)})
    value = builder.nodes().apply(
        op, type, value, builder.read({plain_counter(itinerary.tensors), {{.offset = limit}}}, type));
  const std::string stem =
      itinerary.tensors[stage.outputs[0].tensor].name + (bound.is_upper ? ".ends" : ".starts");
  builder.write({add_intermediate(itinerary.tensors, stem, type, {stage.indices[index].size}),
                 {Access::of_index(index)}},
                value);
  return builder.finish();
}

Stage with_bounds_fetched(const Stage& stage, int index, const std::vector<std::pair<DataBound, int>>& stored,
                          Size position, Leg& leg, Itinerary& itinerary) {
  // The rows are taken to share the terms evenly, but to have a few each.
  constexpr i64 fewest_terms = 8;
  Rewriter rewriter(stage);
  rewriter.run([&](NodeId id, FormulaNode node) {
    const auto found = std::ranges::find(stored, id, [](const auto& entry) { return entry.first.test; });
    if (found == stored.end()) return no_node;
    const auto& [bound, tensor] = *found;
    const auto [first, last] = bound.counted;
    const i64 terms =
        std::max(bound.counted.extent().typical() / typical_extent(stage.indices[index].size), fewest_terms);
    const i64 typical = ((first + last).typical() + (bound.is_upper ? terms : -terms)) / 2;
    const Size symbol = itinerary.new_symbol({.typical = typical,
                                              .least = (first - 1).least(),
                                              .most = std::max((last + 1).most(), first.least())});
    const DType type = itinerary.tensors[tensor].type;
    leg.fetches.push_back({symbol, tensor, position, type});
    node.arguments.at(bound.side) =
        rewriter.read({plain_counter(itinerary.tensors), {{.offset = symbol}}}, type);
    return rewriter.nodes().add(node);
  });
  return without_unused_parts(std::move(rewriter).finish_untidied());
}

}  // namespace kirsch::core
