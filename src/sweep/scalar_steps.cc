#include "sweep/scalar_steps.h"

#include "graph/passes/rewriter.h"
#include "graph/passes/stage_builder.h"

namespace kirsch::core {
namespace {

// Under math="strict", no float node may be fused anywhere, and none is regrouped either.
std::optional<Op> family_of(const FormulaNode& node) {
  if (node.op == Op::Minimum || node.op == Op::Maximum) return node.op;
  const bool adds = node.op == Op::Add || node.op == Op::Subtract;
  return adds && node.fusing != Fusing::IntoSums ? std::optional(Op::Add) : std::nullopt;
}

class ChainShortener {
 public:
  ChainShortener(const Stage& stage, const Recurrence& recurrence)
      : nodes_(stage.formula.nodes), rewriter_(stage), uses_(nodes_.size()), is_inner_(nodes_.size()) {
    for (const NodeId root : roots_of(stage.formula)) ++uses_[root];
    for (const FormulaNode& node : nodes_) {
      i64 age = INT64_MAX;
      if (node.op == Op::Read && recurrence.writes(stage.inputs[node.immediate].tensor))
        age = recurrence.distance_of(stage.inputs[node.immediate], stage).value_or(1);
      for (const NodeId id : node.arguments) {
        if (id == no_node) continue;
        age = std::min(age, ages_[id]);
        is_inner_[id] = ++uses_[id] == 1 && family_of(node) && family_of(node) == family_of(nodes_[id]);
      }
      ages_.push_back(age);
    }
  }

  Stage run() && {
    rewriter_.run([&](NodeId id, const FormulaNode& node) {
      return family_of(node) && !is_inner_[id] && ages_[id] != INT64_MAX ? regroup(id) : no_node;
    });
    return without_unused_parts(std::move(rewriter_).finish_untidied());
  }

 private:
  struct Leaf {
    NodeId id;
    bool is_negated;
  };

  // Whether a value does not wait, or is a multiple of an earlier step's result.
  [[nodiscard]] bool is_tap(NodeId id) const {
    const FormulaNode& node = nodes_[id];
    if (ages_[id] == INT64_MAX || node.op == Op::Read) return ages_[id] > 0;
    const auto [a, b, c, d] = node.arguments;
    return node.op == Op::Multiply && std::max(ages_[a], ages_[b]) == INT64_MAX &&
           nodes_[ages_[a] < ages_[b] ? a : b].op == Op::Read && ages_[id] > 0;
  }

  NodeId regroup(NodeId root) {
    std::vector<Leaf> leaves;
    for (std::vector<Leaf> pending = {{root, false}}; !pending.empty();) {
      const Leaf next = pending.back();
      pending.pop_back();
      const FormulaNode& node = nodes_[next.id];
      if (next.id != root && !is_inner_[next.id]) {
        leaves.push_back(next);
      } else {
        pending.insert(pending.end(), {{node.arguments[1], next.is_negated != (node.op == Op::Subtract)},
                                       {node.arguments[0], next.is_negated}});
      }
    }
    NodeBuilder& nodes = rewriter_.nodes();
    const DType type = nodes_[root].type;
    const Op op = *family_of(nodes_[root]);
    // Any other sum of floats, such as Kahan's, may count on its order.
    const bool may_regroup = op != Op::Add || !is_float(type) ||
                             std::ranges::all_of(leaves, [&](Leaf leaf) { return is_tap(leaf.id); });
    if (!may_regroup) return no_node;
    std::ranges::stable_sort(leaves, std::greater{}, [&](Leaf leaf) { return ages_[leaf.id]; });
    NodeId total = rewriter_.renamed(leaves[0].id);
    if (leaves[0].is_negated) total = nodes.apply(Op::Negate, type, total);
    for (const Leaf leaf : std::span(leaves).subspan(1)) {
      const NodeId value = rewriter_.renamed(leaf.id);
      total = nodes.apply(leaf.is_negated ? Op::Subtract : op, type, total, value);
    }
    return total;
  }

  const std::vector<FormulaNode>& nodes_;
  Rewriter rewriter_;
  std::vector<int> uses_;
  std::vector<bool> is_inner_;  // Within a tree of one family.
  std::vector<i64> ages_;       // The fewest steps ago that what a node reads of the recurrence was written.
};

}  // namespace

Stage shorten_chains(const Stage& stage, const Recurrence& recurrence) {
  return ChainShortener(stage, recurrence).run();
}

}  // namespace kirsch::core
