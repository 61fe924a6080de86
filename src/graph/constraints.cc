// Proofs are by Fourier-Motzkin elimination: each index in turn is removed, by adding every margin that
// bounds it from below to every one that bounds it from above. What is left is about sizes alone.
#include "graph/constraints.h"

#include <numeric>

namespace kirsch::core {
namespace {

// Elimination can square the number of margins at each step.
constexpr std::size_t most_margins = 96;

// Indices are whole numbers, so 2 * i - 1 >= 0 is i - 1 >= 0.
Access tightened(Access margin) {
  i64 divisor = 0;
  for (const Term& term : margin.terms) divisor = std::gcd(divisor, term.coefficient);
  if (divisor <= 1) return margin;
  for (Term& term : margin.terms) term.coefficient /= divisor;
  margin.offset = floor_div(margin.offset, divisor);
  return margin;
}

std::vector<Access> without_index(const std::vector<Access>& margins, int index) {
  std::vector<Access> left;
  for (const Access& below : margins) {
    const i64 rising = below.coefficient_of(index);
    if (rising == 0) left.push_back(below);
    for (const Access& above : rising > 0 ? std::span<const Access>(margins) : std::span<const Access>()) {
      const i64 falling = -above.coefficient_of(index);
      if (falling <= 0 || left.size() >= most_margins) continue;
      Access sum = tightened(add_scaled(add_scaled({}, below, falling), above, rising));
      if (!sum.terms.empty() || sum.offset.least() < 0) left.push_back(std::move(sum));
    }
  }
  return left;
}

bool is_false(const Access& margin) { return margin.terms.empty() && is_at_most(margin.offset, -1); }

class Assumer {
 public:
  Assumer(const std::vector<FormulaNode>& nodes, const CounterReader& counted)
      : nodes_(nodes), counted_(counted) {}

  void run(Constraints& constraints, NodeId condition, bool value) {
    std::vector<std::pair<NodeId, bool>> pending = {{condition, value}};
    for (std::size_t visits = 0; !pending.empty() && visits < most_margins; ++visits) {
      const auto [id, truth] = pending.back();
      pending.pop_back();
      const FormulaNode& node = nodes_[id];
      if (node.op == Op::Not) pending.emplace_back(node.arguments[0], !truth);
      if (node.op == (truth ? Op::And : Op::Or))
        pending.insert(pending.end(), {{node.arguments[0], truth}, {node.arguments[1], truth}});
      if (node.op >= Op::Equal && node.op <= Op::LessEqual) compare(constraints, node, truth);
    }
    // `i != 0` says something where 0 is an end of the range.
    for (const Access& difference : unequal_) {
      if (constraints.implies(difference)) constraints.add(add_scaled({.offset = -1}, difference, 1));
      if (constraints.implies(add_scaled({}, difference, -1))) constraints.add(opposite(difference));
    }
  }

 private:
  [[nodiscard]] const FormulaNode& unwidened(NodeId id) const {
    const FormulaNode& node = nodes_[id];
    const bool widens =
        node.op == Op::Convert && node.type == DType::I64 && nodes_[node.arguments[0]].type == DType::I32;
    return widens ? nodes_[node.arguments[0]] : node;
  }

  [[nodiscard]] std::optional<Access> value_of(NodeId id) const {
    const FormulaNode& node = unwidened(id);
    if (!is_signed_integer(node.type)) return std::nullopt;
    return node.op == Op::Constant ? Access{.offset = to_integer(node.immediate, node.type)} : counted_(node);
  }

  void compare(Constraints& constraints, const FormulaNode& node, bool truth) {
    NodeId low = node.arguments[0];
    NodeId high = node.arguments[1];
    const bool is_ordering = node.op == Op::Less || node.op == Op::LessEqual;
    if (is_ordering && !truth) std::swap(low, high);
    is_ordering ? order(constraints, low, high, (node.op == Op::Less) == truth ? 1 : 0, 0)
                : equate(constraints, low, high, (node.op == Op::Equal) == truth);
  }

  void equate(Constraints& constraints, NodeId left, NodeId right, bool are_equal) {
    const std::optional<Access> a = value_of(left);
    const std::optional<Access> b = value_of(right);
    if (!a || !b) return;
    if (!are_equal) return unequal_.push_back(margin_between(*a, *b));
    constraints.add(margin_between(*a, *b));
    constraints.add(margin_between(*b, *a));
  }

  // `low + gap <= high`
  void order(Constraints& constraints, NodeId low, NodeId high, i64 gap, int depth) {
    constexpr int deepest = 4;
    for (std::size_t side = 0; side < 2 && depth < deepest; ++side) {
      if (unwidened(low).op == Op::Maximum)
        order(constraints, unwidened(low).arguments.at(side), high, gap, depth + 1);
      if (unwidened(high).op == Op::Minimum)
        order(constraints, low, unwidened(high).arguments.at(side), gap, depth + 1);
    }
    const bool is_magnitude = unwidened(low).op == Op::Abs;
    const std::optional<Access> a = value_of(is_magnitude ? unwidened(low).arguments[0] : low);
    std::optional<Access> b = value_of(high);
    if (!a || !b) return;
    b->offset -= gap;
    constraints.add(margin_between(*a, *b));
    if (is_magnitude) constraints.add(add_scaled(*b, *a, 1));
  }

  const std::vector<FormulaNode>& nodes_;
  const CounterReader& counted_;
  std::vector<Access> unequal_;
};

}  // namespace

// Only the indices that the margin is tied to, through other margins, can matter.
bool Constraints::contradicts(const Access& margin) const try {
  std::vector<Access> left = {tightened(margin)};
  std::vector<bool> is_taken(margins_.size());
  SmallVector<int, 8> indices;
  for (std::size_t next = 0; next < left.size(); ++next) {
    for (const Term& term : SmallVector<Term, 2>(left[next].terms)) {
      if (std::ranges::count(indices, term.index) != 0) continue;
      indices.push_back(term.index);
      left.push_back(Access::of_index(term.index));
      left.push_back({{{term.index, -1}}, extents_[term.index] - 1});
      for (std::size_t n = 0; n < margins_.size(); ++n) {
        if (is_taken[n] || margins_[n].coefficient_of(term.index) == 0) continue;
        is_taken[n] = true;
        left.push_back(tightened(margins_[n]));
      }
    }
  }
  for (const int index : indices) left = without_index(left, index);
  std::ranges::copy_if(margins_, std::back_inserter(left), [](const Access& m) { return m.terms.empty(); });
  if (std::ranges::any_of(left, is_false)) return true;
  std::erase_if(left, [](const Access& m) { return m.offset.is_fixed(); });
  for (std::size_t a = 0; a < left.size(); ++a) {
    for (std::size_t b = 0; b < a; ++b) {
      if (is_at_most(left[a].offset + left[b].offset, -1)) return true;
    }
  }
  return false;
} catch (const Error&) {
  return false;  // The proof's own numbers overflowed.
}

bool Constraints::is_empty() const {
  return std::ranges::any_of(margins_, [&](const Access& margin) { return contradicts(margin); });
}

bool Constraints::implies(const Access& margin) const {
  if (margin.terms.empty() && margin.offset.is_fixed()) return margin.offset.fixed() >= 0 || is_empty();
  return contradicts(opposite(margin));
}

std::optional<bool> Constraints::decide(const Access& margin) const {
  if (implies(margin)) return true;
  return implies(opposite(margin)) ? std::optional(false) : std::nullopt;
}

void assume(Constraints& constraints, const std::vector<FormulaNode>& nodes, const CounterReader& counted,
            NodeId condition, bool value) try {
  Assumer(nodes, counted).run(constraints, condition, value);
} catch (const Error&) {
  return;  // A margin that overflows is left out.
}

}  // namespace kirsch::core
