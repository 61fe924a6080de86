#pragma once

#include <optional>
#include <vector>

#include "graph/formula.h"

namespace kirsch::core {

// Builds a formula's nodes, replacing each as it is added by the simplest one known to have the same value
// for every input, NaN, infinities and signed zeros included. No rule loses an Op::Require.
class Simplifier {
 public:
  NodeId add(FormulaNode node);
  NodeId apply(Op op, DType type, NodeId a, NodeId b = no_node, NodeId c = no_node) {
    return add({op, type, {a, b, c, no_node}});
  }
  NodeId constant_bits(u64 bits, DType type) { return append({.type = type, .immediate = bits}); }
  NodeId constant(double value, DType type) { return constant_bits(bits_of(value, type), type); }
  // It reaches through a negation, which a rule may take away later.
  void limit_fusing(NodeId id, Fusing fusing) {
    builder_.limit_fusing(id, fusing);
    if (const NodeId negated = inside(Op::Negate, id); negated != no_node)
      builder_.limit_fusing(negated, fusing);
  }

  [[nodiscard]] std::optional<double> constant_value(NodeId id) const;
  // The reference lasts until the next node is added.
  const FormulaNode& operator[](NodeId id) const { return builder_[id]; }
  [[nodiscard]] const std::vector<FormulaNode>& nodes() const { return builder_.nodes(); }

 private:
  NodeId append(const FormulaNode& node);
  // Each gives `no_node` when it has no rule for the node.
  NodeId fold(const FormulaNode& node);
  NodeId rewrite(const FormulaNode& node);
  NodeId rewrite_sum(const FormulaNode& node);
  NodeId rewrite_product(const FormulaNode& node);
  NodeId rewrite_quotient(const FormulaNode& node);
  NodeId rewrite_extreme(const FormulaNode& node);
  NodeId rewrite_unreachable(const FormulaNode& node);
  NodeId rewrite_ordering(const FormulaNode& node);
  NodeId rewrite_choice(const FormulaNode& node);

  [[nodiscard]] bool is_constant(NodeId id) const { return builder_[id].op == Op::Constant; }
  [[nodiscard]] bool has_value(NodeId id, double value) const;
  // The argument of `id` if that is an `op`, else `no_node`.
  [[nodiscard]] NodeId inside(Op op, NodeId id) const;
  NodeId negate(NodeId id) { return apply(Op::Negate, builder_[id].type, id); }

  NodeBuilder builder_;
  std::vector<bool> is_checked_;  // Whether each node depends on an Op::Require.
  std::vector<double> lower_bounds_;
};

}  // namespace kirsch::core
