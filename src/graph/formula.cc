#include "graph/formula.h"

#include <cmath>
#include <utility>

#include "base/interrupts.h"

namespace kirsch::core {

u64 identity_of(Op combine, DType type) {
  if (combine == Op::Add || combine == Op::AddHalves || combine == Op::Or) return 0;
  if (combine == Op::Multiply || combine == Op::And) return bits_of_integer(1, type);
  KIRSCH_CHECK(combine == Op::Minimum || combine == Op::Maximum);
  const bool is_minimum = combine == Op::Minimum;
  if (is_float(type)) return bits_of(is_minimum ? HUGE_VAL : -HUGE_VAL, type);
  const u64 ones = bits_of_integer(-1, type);
  if (is_signed_integer(type)) return is_minimum ? ones >> 1 : (ones >> 1) + 1;
  return is_minimum ? ones : 0;
}

std::vector<bool> nodes_needed_by(const std::vector<FormulaNode>& nodes, const std::vector<NodeId>& roots) {
  std::vector<bool> needed(nodes.size());
  for (const NodeId root : roots) needed[root] = true;
  for (std::size_t id = nodes.size(); id-- > 0;) {
    if (!needed[id]) continue;
    for (const NodeId argument : nodes[id].arguments) {
      if (argument != no_node) needed[argument] = true;
    }
  }
  return needed;
}

std::vector<bool> nodes_in_vectors(const std::vector<FormulaNode>& nodes, const std::vector<NodeId>& roots,
                                   const std::vector<bool>& varies) {
  if (std::ranges::count(nodes, Op::Subscript, &FormulaNode::op) == 0) return nodes_needed_by(nodes, roots);
  std::vector<FormulaNode> cut = nodes;
  std::vector<bool> is_own = varies;
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    is_own[id] =
        is_own[id] || nodes[id].op == Op::Reduced ||
        std::ranges::any_of(nodes[id].arguments, [&](NodeId n) { return n != no_node && is_own[n]; });
    NodeId& subscript = cut[id].arguments[0];
    if (nodes[id].op == Op::Read && subscript != no_node && !is_own[subscript]) subscript = no_node;
  }
  return nodes_needed_by(cut, roots);
}

std::vector<NodeId> roots_of(const Formula& formula) {
  std::vector<NodeId> roots = formula.results;
  for (int level = 0; level < formula.level_count(); ++level) roots.push_back(formula.level(level).term);
  return roots;
}

void rename_roots(Formula& formula, const std::vector<NodeId>& renamed) {
  for (NodeId& result : formula.results) result = renamed[result];
  for (int level = 0; level < formula.level_count(); ++level)
    formula.level(level).term = renamed[formula.level(level).term];
}

Formula remove_dead_nodes(Formula formula) {
  const std::vector<bool> needed = nodes_needed_by(formula.nodes, roots_of(formula));
  std::vector<NodeId> renamed(formula.nodes.size(), no_node);
  NodeId kept = 0;
  for (std::size_t id = 0; id < needed.size(); ++id) {
    if (!needed[id]) continue;
    FormulaNode node = formula.nodes[id];
    for (NodeId& argument : node.arguments) {
      if (argument != no_node) argument = renamed[argument];
    }
    renamed[id] = kept;
    formula.nodes[kept++] = node;
  }
  formula.nodes.resize(kept);
  rename_roots(formula, renamed);
  return formula;
}

u64 hash_of(const FormulaNode& node) {
  u64 hash = mix_hash(static_cast<u64>(node.op) * 256 + static_cast<u64>(node.type), node.immediate << 16);
  for (const NodeId argument : node.arguments) hash = mix_hash(hash, argument);
  return mix_hash(hash, node.immediate);
}

std::size_t NodeBuilder::NodeHash::operator()(const FormulaNode& node) const { return hash_of(node); }

NodeId NodeBuilder::add(FormulaNode node) {
  note_progress();
  const Fusing fusing = std::exchange(node.fusing, Fusing::Anywhere);
  const auto [entry, is_new] = ids_.try_emplace(node, static_cast<NodeId>(nodes_.size()));
  if (is_new) nodes_.push_back(node);
  limit_fusing(entry->second, fusing);
  return entry->second;
}

}  // namespace kirsch::core
