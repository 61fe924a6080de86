#include "front/statement.h"

namespace kirsch::core {

int UseTable::add(Use use) {
  const u64 hash = UseHash()(use);
  for (auto [entry, end] = numbers_by_hash_.equal_range(hash); entry != end; ++entry) {
    if (uses_[entry->second] == use) return entry->second;
  }
  const int number = static_cast<int>(uses_.size());
  numbers_by_hash_.emplace(hash, number);
  uses_.push_back(std::move(use));
  return number;
}

const Access* Definition::counted_by(const FormulaNode& node) const {
  if (node.op != Op::Read || use(node.immediate).tensor != counter_tensor) return nullptr;
  return use(node.immediate).accesses.data();
}

NodeId Definition::counter(const Access& access, DType type) {
  return nodes.read(add_use({counter_tensor, {access}}), type);
}

NodeId Definition::reduce(Scope scope, NodeId term) {
  if (scope.indices.empty()) return term;
  // Looking back a little finds the repeats that people write, and keeps a long statement linear.
  constexpr std::ptrdiff_t recent_scopes = 64;
  const auto same =
      std::find(scopes_.end() - std::min(recent_scopes, std::ssize(scopes_)), scopes_.end(), scope);
  const auto number = static_cast<u64>(same - scopes_.begin());
  if (same == scopes_.end()) scopes_.push_back(std::move(scope));
  return nodes.add({Op::Reduced, nodes[term].type, {term, no_node, no_node, no_node}, {}, number});
}

void Definition::require(Size never_negative, const std::vector<int>& during,
                         const std::function<std::string()>& failure) {
  if (is_at_most(0, never_negative)) return;
  for (const int index : during) {
    if (indices.size(index).least() <= 0) never_negative = maximum(never_negative, -indices.size(index));
  }
  if (!is_at_most(0, never_negative)) requirements.push_back({never_negative, failure()});
}

Size Definition::term_count(const std::vector<int>& reduced) const {
  Shape sizes;
  for (const int index : reduced) sizes.push_back(indices.size(index));
  return element_count(sizes);
}

Range Definition::range_from_arguments(const FormulaNode& node,
                                       const std::function<Range(NodeId)>& range) const {
  std::array<Range, 3> arguments{};
  for (std::size_t i = 0; i < arguments.size() && node.arguments[i] != no_node; ++i) {
    arguments[i] = range(node.arguments[i]);
  }
  return range_of_node(node, node.op == Op::Constant ? node.type : nodes[node.arguments[0]].type, arguments);
}

Range Definition::range_of_next(const FormulaNode& node) const {
  if (const Access* access = counted_by(node)) return indices.range_of(*access);
  if (node.op == Op::Read) return range_of_type(node.type);
  if (node.op != Op::Reduced) return range_from_arguments(node, [&](NodeId id) { return ranges_[id]; });

  const Range term = ranges_[node.arguments[0]];
  const Op combine = scope(node).combine;
  if (combine == Op::Minimum || combine == Op::Maximum) return term;
  if (combine != Op::Add || is_float(node.type)) return range_of_type(node.type);
  const Range sum = range_of_integers(Op::Multiply, term, range_of_count(scope(node).indices));
  return sum.fits(node.type) ? sum : range_of_type(node.type);
}

Range Definition::range_of(NodeId id) {
  while (std::ssize(ranges_) <= id)
    ranges_.push_back(range_of_next(nodes[static_cast<NodeId>(ranges_.size())]));
  return ranges_[id];
}

std::vector<NodeId> Definition::nodes_under(std::span<const NodeId> roots, const Follow& follow) {
  is_visited_.resize(nodes.nodes().size());
  std::vector<NodeId> found;
  for (const NodeId root : roots) {
    if (!is_visited_[root]) found.push_back(root);
    is_visited_[root] = true;
  }
  for (std::size_t next = 0; next < found.size(); ++next) {
    const FormulaNode& node = nodes[found[next]];
    for (const NodeId argument : node.arguments) {
      if (argument == no_node || is_visited_[argument] || (follow && !follow(node, nodes[argument])))
        continue;
      is_visited_[argument] = true;
      found.push_back(argument);
    }
  }
  for (const NodeId id : found) is_visited_[id] = false;
  std::ranges::sort(found);
  return found;
}

}  // namespace kirsch::core
