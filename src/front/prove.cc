#include "front/prove.h"

#include <cmath>

namespace kirsch::core {
namespace {

// About 10 ms of work.
constexpr std::size_t most_node_visits = 100'000;

// A range for each index of the statement.
using Box = std::vector<Range>;

Range range_in_box(const Access& access, const Box& box) {
  Range range{static_cast<Number>(access.offset.fixed()), static_cast<Number>(access.offset.fixed())};
  for (const Term& term : access.terms) {
    const auto coefficient = static_cast<Number>(term.coefficient);
    range.low += coefficient * (coefficient < 0 ? box[term.index].high : box[term.index].low);
    range.high += coefficient * (coefficient < 0 ? box[term.index].low : box[term.index].high);
  }
  return range;
}

bool is_leaf_of_proof(const FormulaNode& node) { return node.op == Op::Read || node.op == Op::Reduced; }

class Prover {
 public:
  Prover(Definition& statement, NodeId claim)
      : statement_(statement),
        nodes_(statement.nodes_under(
            claim, [](const FormulaNode& user, const FormulaNode&) { return !is_leaf_of_proof(user); })),
        ranges_(nodes_.size()) {
    for (const NodeId id : nodes_) {
      const Access* access = statement.counted_by(statement.nodes[id]);
      if (access == nullptr) continue;
      const Access& resolved = counters_[id] = statement.indices.resolve(*access);
      for (const Term& term : resolved.terms) indices_.push_back(term.index);
    }
    std::ranges::sort(indices_);
    indices_.erase(std::unique(indices_.begin(), indices_.end()), indices_.end());
  }

  Verdict run() {
    for (const auto& [id, access] : counters_) {
      if (statement_.indices.symbols_of(access) != 0) return {Verdict::Kind::Undecided, ""};
    }
    Box whole(statement_.indices.count());
    for (const int index : indices_) {
      if (statement_.indices.size(index) == 0) return {};
      whole[index].high = static_cast<Number>(statement_.indices.size(index).fixed() - 1);
    }
    std::vector<Box> pending = {whole};
    for (std::size_t visits = 0; !pending.empty(); visits += nodes_.size()) {
      if (visits > most_node_visits) return {Verdict::Kind::Undecided, ""};
      Box box = std::move(pending.back());
      pending.pop_back();
      const Range truth = evaluate(box);
      if (truth.low == 1) continue;
      const auto widest =
          std::ranges::max_element(box, {}, [](Range range) { return range.high - range.low; });
      if (truth.high == 0 || widest == box.end() || widest->is_point()) {
        return {Verdict::Kind::MayFail, describe_corner(box)};
      }
      const Range halved = *widest;
      const Number middle = std::floor((halved.low + halved.high) / 2);
      *widest = {middle + 1, halved.high};
      pending.push_back(box);
      *widest = {halved.low, middle};
      pending.push_back(std::move(box));
    }
    return {};
  }

 private:
  Range evaluate(const Box& box) {
    const auto range_of = [&](NodeId id) {
      return ranges_[std::ranges::lower_bound(nodes_, id) - nodes_.begin()];
    };
    for (std::size_t position = 0; position < nodes_.size(); ++position) {
      const NodeId id = nodes_[position];
      const FormulaNode& node = statement_.nodes[id];
      if (!is_leaf_of_proof(node)) {
        ranges_[position] = statement_.range_from_arguments(node, range_of);
      } else if (const auto counter = counters_.find(id); counter != counters_.end()) {
        ranges_[position] = range_in_box(counter->second, box);
      } else {
        ranges_[position] = statement_.range_of(id);
      }
    }
    return ranges_.back();
  }

  [[nodiscard]] std::string describe_corner(const Box& box) const {
    std::string text;
    for (const int index : indices_) {
      text += fmt::format("{}{} = {}", text.empty() ? "" : ", ", statement_.indices.name(index),
                          integer_text(box[index].low));
    }
    return text;
  }

  Definition& statement_;
  std::vector<NodeId> nodes_;
  std::vector<Range> ranges_;
  std::unordered_map<NodeId, Access> counters_;
  std::vector<int> indices_;
};

}  // namespace

Verdict prove(Definition& statement, NodeId claim) { return Prover(statement, claim).run(); }

}  // namespace kirsch::core
