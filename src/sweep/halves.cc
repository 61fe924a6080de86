#include "sweep/halves.h"

#include "graph/passes/align.h"
#include "graph/passes/new_tensors.h"

namespace kirsch::core {
namespace {

// The nodes that `roots` need, with no reduction.
Stage only(Stage stage, std::vector<NodeId> roots) {
  stage.formula = {.nodes = std::move(stage.formula.nodes), .results = std::move(roots)};
  stage.formula = remove_dead_nodes(std::move(stage.formula));
  return stage;
}

Stage finish_like(const Stage& stage, StageBuilder& builder, const std::vector<NodeId>& results) {
  for (std::size_t n = 0; n < results.size(); ++n) builder.write(stage.outputs[n], results[n]);
  Stage finished = builder.finish_in_place();
  finished.orders = stage.orders;
  return finished;
}

}  // namespace

Stage with_nodes_replaced(const Stage& stage, const std::function<NodeId(StageBuilder&, NodeId)>& replace) {
  StageBuilder builder(stage.indices);
  return finish_like(stage, builder, builder.import(stage, [&](NodeId id) { return replace(builder, id); }));
}

NodeId unless_negative(NodeBuilder& nodes, NodeId count, NodeId value, u64 otherwise) {
  const NodeId holds = nodes.apply(Op::LessEqual, DType::Bool, nodes.constant(0, nodes[count].type), count);
  const DType type = nodes[value].type;
  return nodes.apply(Op::Select, type, holds, value, nodes.constant_bits(otherwise, type));
}

Use add_tensor_over(Tensors& tensors, const std::string& stem, DType type, const Stage& stage,
                    const std::vector<int>& indices) {
  Use use;
  Shape shape;
  for (const int index : indices) {
    use.accesses.push_back(Access::of_index(index));
    shape.push_back(stage.indices[index].size);
  }
  use.tensor = add_intermediate(tensors, stem, type, shape);
  return use;
}

Stage with_reduced(const Stage& stage, const NodeMaker& reduced) {
  return with_nodes_replaced(stage, [&](StageBuilder& builder, NodeId id) {
    return stage.formula.nodes[id].op == Op::Reduced ? reduced(builder) : no_node;
  });
}

Stage with_term(const Stage& stage, std::vector<IndexInfo> indices, const NodeMaker& term) {
  StageBuilder builder(std::move(indices));
  builder.formula().reduction = {stage.formula.reduction->combine, term(builder)};
  return finish_like(stage, builder, builder.import(only(stage, stage.formula.results)));
}

NodeId reduced_after(StageBuilder& builder, const Stage& stage, const std::optional<Use>& earlier) {
  const DType type = accumulator_type(stage);
  const NodeId own = builder.nodes().add({.op = Op::Reduced, .type = type});
  return earlier ? builder.nodes().apply(stage.formula.reduction->combine, type, builder.read(*earlier, type),
                                         own)
                 : own;
}

Stage reduction_into(const Stage& stage, const Use& partial, const std::optional<Use>& earlier) {
  StageBuilder builder(stage.indices);
  builder.import(stage);
  builder.write(partial, reduced_after(builder, stage, earlier));
  return builder.finish_in_place();
}

Stage epilogue_from(const Stage& stage, const Use& partial) {
  return with_reduced(stage,
                      [&](StageBuilder& builder) { return builder.read(partial, accumulator_type(stage)); });
}

Use over_parallel_indices(const Stage& stage, int tensor) {
  Use use{tensor, {}};
  for (int index = 0; index < std::ssize(stage.indices) && !stage.indices[index].is_reduction; ++index)
    use.accesses.push_back(Access::of_index(index));
  return use;
}

Shape parallel_extents(const Stage& stage) {
  Shape shape;
  for (const IndexInfo& index : stage.indices) {
    if (!index.is_reduction) shape.push_back(index.size);
  }
  return shape;
}

Stage terms_along(const Stage& stage, int index, const Use& output) {
  std::vector<IndexInfo> indices = stage.indices;
  indices[index].is_reduction = false;
  const bool has_more = std::ranges::any_of(indices, &IndexInfo::is_reduction);
  StageBuilder builder(std::move(indices));
  builder.import(stage);
  builder.write(output, has_more ? reduced_after(builder, stage, {}) : builder.formula().reduction->term);
  return builder.finish();
}

Stage with_terms_written_out(const Stage& stage, TermOrder order) {
  const Reduction reduction = *stage.formula.reduction;
  const Stage term = only(stage, {reduction.term});
  const i64 count = fixed_term_count(stage).value();
  return with_reduced(stage, [&](StageBuilder& builder) {
    NodeId total = no_node;
    for (i64 number = 0; number < count; ++number) {
      IndexValues values(stage.indices.size());
      i64 rest = order == TermOrder::Rising ? number : count - 1 - number;
      for (std::size_t index = values.size(); index-- > 0;) {
        const IndexInfo& info = stage.indices[index];
        values[index] = info.is_reduction ? Access{.offset = rest % info.size.fixed()}
                                          : Access::of_index(static_cast<int>(index));
        if (info.is_reduction) rest /= info.size.fixed();
      }
      Stage one = term;
      substitute_indices(one, values);
      // A product may be fused into a sum, and this is one.
      FormulaNode& root = one.formula.nodes[one.formula.results[0]];
      if (root.fusing == Fusing::IntoSums) root.fusing = Fusing::Anywhere;
      const NodeId value = builder.import(one)[0];
      total = total == no_node
                  ? value
                  : builder.nodes().apply(reduction.combine, accumulator_type(stage), total, value);
    }
    return total;
  });
}

std::optional<i64> fixed_term_count(const Stage& stage) {
  Size count = 1;
  for (const IndexInfo& index : stage.indices) count *= index.is_reduction ? index.size : 1;
  return stage.formula.reduction && count.is_fixed() && count.fixed() > 0 ? std::optional(count.fixed())
                                                                          : std::nullopt;
}

}  // namespace kirsch::core
