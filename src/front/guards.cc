#include "front/guards.h"

#include <algorithm>

namespace kirsch::core {

bool Guards::imply(const Access& margin) {
  if (guards_.empty()) return false;
  Definition& statement = values_.statement();
  const IndexSpace& indices = statement.indices;
  Shape extents;
  for (int index = 0; index < static_cast<int>(indices.count()); ++index)
    extents.push_back(indices.size(index));
  Constraints constraints(extents);
  const CounterReader counted = [&](const FormulaNode& node) {
    const Access* access = statement.counted_by(node);
    return access != nullptr ? std::optional(indices.resolve(*access)) : std::nullopt;
  };
  for (const Guard& guard : guards_) {
    if (const Number* number = guard.condition.number(); number != nullptr && (*number != 0) != guard.truth)
      return true;
    if (const auto* node = std::get_if<NodeId>(&guard.condition.form);
        node != nullptr && guard.condition.type == DType::Bool)
      assume(constraints, statement.nodes.nodes(), counted, *node, guard.truth);
  }
  return constraints.implies(indices.resolve(margin));
}

NodeId Guards::excuse(NodeId claim, NodeId checked) {
  NodeBuilder& nodes = values_.nodes();
  const auto indices_of = [&](std::initializer_list<NodeId> roots) {
    return free_indices(graph_, values_.statement(), roots);
  };
  for (const Guard& guard : guards_) {
    if (guard.condition.parts() != nullptr) continue;
    const NodeId condition = values_.node_as(guard.condition, DType::Bool);
    if (checked != no_node && guard.open_reductions != open_reductions_ &&
        indices_of({checked}) != indices_of({checked, condition}))
      continue;
    claim = nodes.apply(Op::Or, DType::Bool,
                        guard.truth ? nodes.apply(Op::Not, DType::Bool, condition) : condition, claim);
  }
  return claim;
}

}  // namespace kirsch::core
