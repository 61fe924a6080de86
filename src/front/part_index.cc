#include "front/part_index.h"

#include <map>

namespace kirsch::core {
namespace {

class PartZipper {
 public:
  PartZipper(Definition& statement, int part) : statement_(statement), part_(part) {}

  NodeId zip(NodeId real, NodeId imag, int depth = 0) {
    // Bounds the recursion. A deeper formula is computed as a pair.
    constexpr int most_depth = 200;
    if (real == imag) return real;
    if (real == no_node || imag == no_node || depth == most_depth) return no_node;
    if (const auto known = zipped_.find({real, imag}); known != zipped_.end()) return known->second;
    FormulaNode node = statement_.nodes[real];
    const FormulaNode other = statement_.nodes[imag];
    const std::optional<u64> immediate =
        node.op == other.op && node.type == other.type ? zip_immediates(node, other) : std::nullopt;
    if (!immediate) return no_node;
    node.immediate = *immediate;
    for (std::size_t n = 0; n < node.arguments.size(); ++n) {
      if (node.arguments[n] == other.arguments[n]) continue;
      node.arguments[n] = zip(node.arguments[n], other.arguments[n], depth + 1);
      if (node.arguments[n] == no_node) return no_node;
    }
    return zipped_[{real, imag}] = statement_.nodes.add(node);
  }

 private:
  std::optional<int> zip_uses(std::size_t real, std::size_t imag) {
    Use use = statement_.use(real);
    if (use.tensor == Definition::counter_tensor || use.accesses.empty() || use.accesses.back() != Access{})
      return std::nullopt;
    use.accesses.back().offset = 1;
    if (use != statement_.use(imag)) return std::nullopt;
    use.accesses.back() = Access::of_index(part_);
    return statement_.add_use(std::move(use));
  }

  std::optional<u64> zip_immediates(const FormulaNode& real, const FormulaNode& imag) {
    if (real.immediate == imag.immediate) return real.immediate;
    if (real.op == Op::Read) return zip_uses(real.immediate, imag.immediate);
    if (real.op != Op::Subscript || subscripted_dimension(real) != subscripted_dimension(imag))
      return std::nullopt;
    const std::optional<int> use = zip_uses(subscripted_operand(real), subscripted_operand(imag));
    return use ? std::optional(subscript_immediate(*use, subscripted_dimension(real))) : std::nullopt;
  }

  Definition& statement_;
  int part_;
  std::map<std::pair<NodeId, NodeId>, NodeId> zipped_;
};

}  // namespace

int add_part_index(Definition& statement, std::string name) {
  return statement.indices.add(statement.indices.unused_name(std::move(name)), 2);
}

NodeId pick_part(Definition& statement, int part, NodeId if_first, NodeId if_second) {
  NodeBuilder& nodes = statement.nodes;
  const NodeId position = statement.counter(Access::of_index(part), DType::I32);
  const NodeId is_first = nodes.apply(Op::Equal, DType::Bool, position, nodes.constant(0, DType::I32));
  return nodes.apply(Op::Select, nodes[if_first].type, is_first, if_first, if_second);
}

NodeId zip_parts(Definition& statement, int part, NodeId real, NodeId imag) {
  return PartZipper(statement, part).zip(real, imag);
}

}  // namespace kirsch::core
