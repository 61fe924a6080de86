#include "front/literal_lets.h"

namespace kirsch::core {

std::vector<int> LiteralLets::lets_under(Definition& statement, std::span<const NodeId> value) const {
  const auto is_f32 = [](const FormulaNode&, const FormulaNode& argument) {
    return argument.type == DType::F32;
  };
  std::vector<int> tensors;
  for (const NodeId id : statement.nodes_under(value, is_f32)) {
    const FormulaNode& node = statement.nodes[id];
    if (node.op == Op::Read && contains(statement.use(node.immediate).tensor))
      tensors.push_back(statement.use(node.immediate).tensor);
  }
  return tensors;
}

void LiteralLets::add(int tensor, std::string_view name, Definition& statement,
                      std::span<const NodeId> value) {
  lets_.emplace(tensor, Let{name, lets_under(statement, value)});
}

void LiteralLets::widen(Definition& statement, NodeId value) {
  for (std::vector<int> pending = lets_under(statement, {&value, 1}); !pending.empty();) {
    const Let& let = lets_.at(pending.back());
    pending.pop_back();
    if (in_f64_.insert(let.name).second)
      pending.insert(pending.end(), let.sources.begin(), let.sources.end());
  }
}

}  // namespace kirsch::core
