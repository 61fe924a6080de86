#include "cost/profile.h"

#include "math/expand.h"

namespace kirsch::core {
namespace {

// The vector instructions that the emitters take for one operation.
double instructions_for(Op op, DType type) {
  switch (op) {
    case Op::Constant:
    case Op::Read:
    case Op::Reduced:
    case Op::Bitcast:
      return 0;
    case Op::Minimum:
    case Op::Maximum:
      return is_float(type) ? 3 : 1;  // NaN must propagate.
    case Op::Multiply:
      return is_float(type) ? 1 : 2;
    case Op::Subscript:
    case Op::Require:
    case Op::Library:
      return 2;
    case Op::FloorDivide:
    case Op::Modulo:
      return 24;
    default:
      return 1;
  }
}

OperationCounts count_operations(const std::vector<Node>& nodes, const std::vector<NodeId>& roots) {
  const std::vector<bool> is_needed = nodes_needed_by(nodes, roots);
  std::vector<int> uses(nodes.size());
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    for (const NodeId argument : nodes[id].arguments) {
      if (is_needed[id] && argument != no_node) ++uses[argument];
    }
  }
  for (const NodeId root : roots) ++uses[root];
  OperationCounts counts;
  std::vector<double> depths(nodes.size());
  std::vector<bool> is_held(nodes.size());
  int live = 0;
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    const Node& node = nodes[id];
    if (!is_needed[id] || node.op == Op::Constant || node.op == Op::Read || node.op == Op::Reduced) continue;
    const bool is_divide = node.op == Op::Divide || node.op == Op::Sqrt;
    counts.arithmetic += instructions_for(node.op, node.type);
    if (is_divide) counts.divides += (node.type == DType::F64 ? 1.5 : 1) * (node.op == Op::Sqrt ? 1.7 : 1);
    for (const NodeId argument : node.arguments) {
      if (argument == no_node || nodes[argument].op == Op::Constant) continue;
      depths[id] = std::max(depths[id], depths[argument]);
      if (!is_held[argument]) ++live;  // A read is made for its first use.
      is_held[argument] = true;
      counts.live = std::max(counts.live, live);
      if (--uses[argument] == 0) --live;
    }
    counts.depth = std::max(
        counts.depth, depths[id] += is_divide ? 4 : std::min(instructions_for(node.op, node.type), 1.0));
    is_held[id] = true;
    counts.live = std::max(counts.live, ++live);
  }
  return counts;
}

Profile profile_of(const Operation& operation) {
  if (operation.composition) return {};
  const Formula formula = expand_functions(operation.formula);
  const OperationCounts results = count_operations(formula.nodes, formula.results);
  if (!formula.reduction) return {results, {}};
  const auto [combine, term] = *formula.reduction;
  const Node& product = formula.nodes[term];
  const bool is_fused = combine == Op::Add && product.op == Op::Multiply && is_float(product.type);
  Profile profile{
      count_operations(formula.nodes, is_fused ? std::vector{product.arguments[0], product.arguments[1]}
                                               : std::vector{term}),
      results};
  profile.term.arithmetic += instructions_for(combine, product.type);
  return profile;
}

}  // namespace

const Profile& Profiles::of(const Operation& operation) {
  if (last_ != nullptr && last_hash_ == operation.hash) return *last_;
  const auto [entry, is_new] = known_.try_emplace(operation.hash);
  if (is_new) entry->second = profile_of(operation);
  last_hash_ = operation.hash;
  return *(last_ = &entry->second);
}

}  // namespace kirsch::core
