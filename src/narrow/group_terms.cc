#include "narrow/group_terms.h"

#include <algorithm>
#include <map>

#include "graph/passes/rewriter.h"

namespace kirsch::core {
namespace {

struct SignedTerm {
  NodeId value = no_node;
  bool is_negative = false;
};

class TermGrouper {
 public:
  explicit TermGrouper(const Stage& stage)
      : nodes_(stage.formula.nodes), rewriter_(stage), uses_(nodes_.size()), is_partial_(nodes_.size()) {
    for (const NodeId root : roots_of(stage.formula)) ++uses_[root];
    for (const FormulaNode& node : nodes_) {
      for (const NodeId argument : node.arguments) {
        if (argument != no_node) ++uses_[argument];
      }
    }
    for (const FormulaNode& node : nodes_) {
      for (const NodeId argument : std::span(node.arguments).first(is_sum(node) ? 2 : 0))
        is_partial_[argument] = is_sum(nodes_[argument]) && uses_[argument] == 1;
    }
  }

  Stage run() && {
    rewriter_.run([&](NodeId id, const FormulaNode& node) {
      return is_sum(node) && !is_partial_[id] ? regroup(id) : no_node;
    });
    return std::move(rewriter_).finish();
  }

 private:
  static bool is_sum(const FormulaNode& node) {
    return (node.op == Op::Add || node.op == Op::Subtract) && is_integer(node.type);
  }

  // The constant that a term is multiplied by, or 1, and the rest of it.
  [[nodiscard]] std::pair<i64, NodeId> weigh(NodeId id) const {
    const FormulaNode& node = nodes_[id];
    for (int side = 0; side < 2 && node.op == Op::Multiply && uses_[id] == 1; ++side) {
      const FormulaNode& factor = nodes_[node.arguments.at(side)];
      if (factor.op == Op::Constant)
        return {to_integer(factor.immediate, factor.type), node.arguments.at(1 - side)};
    }
    return {1, id};
  }

  SignedTerm added(DType type, SignedTerm sum, SignedTerm term) {
    if (sum.value == no_node) return term;
    if (sum.is_negative && !term.is_negative) std::swap(sum, term);
    const Op op = sum.is_negative == term.is_negative ? Op::Add : Op::Subtract;
    return {rewriter_.nodes().apply(op, type, sum.value, term.value), sum.is_negative};
  }

  NodeId regroup(NodeId root) {
    std::map<i64, std::vector<SignedTerm>> by_weight;
    for (std::vector<SignedTerm> pending = {{root}}; !pending.empty();) {
      const auto [id, is_negative] = pending.back();
      pending.pop_back();
      if (id == root || is_partial_[id]) {
        pending.push_back({nodes_[id].arguments[1], is_negative != (nodes_[id].op == Op::Subtract)});
        pending.push_back({nodes_[id].arguments[0], is_negative});
      } else {
        const auto [weight, value] = weigh(id);
        by_weight[weight].push_back({rewriter_.renamed(value), is_negative});
      }
    }
    if (std::ranges::none_of(by_weight,
                             [](const auto& group) { return group.first != 1 && group.second.size() > 1; }))
      return no_node;
    const DType type = nodes_[root].type;
    SignedTerm total;
    for (const auto& [weight, terms] : by_weight) {
      SignedTerm group;
      for (const SignedTerm term : terms) group = added(type, group, term);
      if (weight != 1) group.value = rewriter_.apply(Op::Multiply, group.value, weight);
      total = added(type, total, group);
    }
    // The first term of all is never subtracted, so the total is not.
    return total.value;
  }

  const std::vector<FormulaNode>& nodes_;
  Rewriter rewriter_;
  std::vector<int> uses_;
  std::vector<bool> is_partial_;  // Only a longer sum reads it.
};

}  // namespace

Graph group_terms(Graph graph) {
  for (Stage& stage : graph.stages) {
    const auto products = std::ranges::count_if(stage.formula.nodes, [](const FormulaNode& node) {
      return node.op == Op::Multiply && is_integer(node.type);
    });
    if (products >= 2 && !stage.formula.reduction) stage = TermGrouper(stage).run();
  }
  return graph;
}

}  // namespace kirsch::core
