#include "graph/passes/rewriter.h"

#include <algorithm>
#include <limits>

#include "graph/passes/stage_builder.h"

namespace kirsch::core {

void Rewriter::run(const Translate& translate) {
  for (FormulaNode node : old_) {
    for (NodeId& argument : node.arguments) {
      if (argument != no_node) argument = renamed_[argument];
    }
    const NodeId id = translate(static_cast<NodeId>(renamed_.size()), node);
    renamed_.push_back(id != no_node ? id : nodes_.add(node));
  }
  rename_roots(stage_.formula, renamed_);
}

NodeId Rewriter::read(const Use& use, DType type) {
  const auto number = static_cast<int>(std::ranges::find(stage_.inputs, use) - stage_.inputs.begin());
  if (number == std::ssize(stage_.inputs)) stage_.inputs.push_back(use);
  return nodes_.read(number, type);
}

NodeId Rewriter::apply(Op op, NodeId value, i64 number) {
  const DType type = nodes_[value].type;
  return nodes_.apply(op, type, value, nodes_.constant_bits(bits_of_integer(number, type), type));
}

NodeId Rewriter::dot(Dot kind, NodeId left, NodeId right, NodeId addend) {
  return nodes_.add({Op::Dot, DType::I32, {left, right, addend, no_node}, {}, static_cast<u64>(kind)});
}

Stage Rewriter::finish_untidied() && {
  stage_.formula.nodes = nodes_.nodes();
  return std::move(stage_);
}

Stage Rewriter::finish() && {
  Stage stage = std::move(*this).finish_untidied();
  return stage.outputs.empty() ? stage : tidy(std::move(stage));
}

Stage value_of(const Stage& stage, NodeId node) {
  std::optional<Stage> part = extract(stage, {node}, {}, {}, std::numeric_limits<std::size_t>::max());
  KIRSCH_CHECK(part.has_value());
  for (IndexInfo& index : part->indices) index = {index.name, index.size};
  return *std::move(part);
}

}  // namespace kirsch::core
