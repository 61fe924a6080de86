#include "math/run_formula.h"

#include "interpret/evaluate.h"

namespace kirsch::core {

std::vector<u64> evaluate_nodes(const Formula& formula, std::span<const u64> operands) {
  std::vector<u64> values;
  values.reserve(formula.nodes.size());
  for (const Node& node : formula.nodes) {
    if (node.op == Op::Constant || node.op == Op::Read) {
      values.push_back(node.op == Op::Read ? operands[node.immediate] : node.immediate);
      continue;
    }
    std::array<u64, 4> arguments = {};
    for (int i = 0; i < 4 && node.arguments[i] != no_node; ++i) arguments[i] = values[node.arguments[i]];
    values.push_back(
        evaluate(node.op, node.type, formula.nodes[node.arguments[0]].type, arguments, node.immediate));
  }
  return values;
}

}  // namespace kirsch::core
