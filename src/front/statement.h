#pragma once

#include <functional>
#include <span>
#include <unordered_map>

#include "front/index_space.h"
#include "graph/graph.h"

namespace kirsch::core {

// Numbers Uses, giving equal ones one number.
class UseTable {
 public:
  int add(Use use);
  [[nodiscard]] const std::vector<Use>& uses() const { return uses_; }
  std::vector<Use> release() && { return std::move(uses_); }

 private:
  std::vector<Use> uses_;
  std::unordered_multimap<u64, int> numbers_by_hash_;
};

// One tensor's definition while it is being built: a formula like a Stage's, but with any number of
// reductions, anywhere. An Op::Reduced has its term as an argument, and numbers a Scope. A counter's Use
// names no tensor yet.
class Definition {
 public:
  static constexpr int counter_tensor = -1;

  struct Scope {
    Op combine = Op::Add;
    std::vector<int> indices;
    bool operator==(const Scope&) const = default;
  };

  IndexSpace indices;
  NodeBuilder nodes;
  std::vector<Requirement> requirements;

  int add_use(Use use) { return uses_.add(std::move(use)); }
  [[nodiscard]] const Use& use(std::size_t number) const { return uses_.uses()[number]; }
  [[nodiscard]] const Scope& scope(const FormulaNode& reduced) const { return scopes_[reduced.immediate]; }
  // The positions that a node counts through, or null if it is no counter.
  [[nodiscard]] const Access* counted_by(const FormulaNode& node) const;

  // The value of `access`, in i32 or i64.
  NodeId counter(const Access& access, DType type);
  NodeId reduce(Scope scope, NodeId term);
  // How many terms a reduction over these indices has.
  [[nodiscard]] Size term_count(const std::vector<int>& reduced) const;

  [[nodiscard]] Range range_of_count(const std::vector<int>& reduced) const {
    return indices.range_of({.offset = term_count(reduced)});
  }

  // Requires `never_negative` to be so, at the run-time sizes at which none of the indices in `during` is
  // empty.
  void require(Size never_negative, const std::vector<int>& during,
               const std::function<std::string()>& failure);

  // Bounds on a node, over all values of the indices.
  Range range_of(NodeId id);
  // The range of a node that is no Read or Reduced, given a way to get those of its arguments.
  [[nodiscard]] Range range_from_arguments(const FormulaNode& node,
                                           const std::function<Range(NodeId)>& range) const;

  // `root` and what it depends on, in order. Only the arguments that `follow(user, argument)` accepts count.
  using Follow = std::function<bool(const FormulaNode&, const FormulaNode&)>;
  std::vector<NodeId> nodes_under(NodeId root, const Follow& follow = nullptr) {
    return nodes_under({&root, 1}, follow);
  }
  std::vector<NodeId> nodes_under(std::span<const NodeId> roots, const Follow& follow = nullptr);

 private:
  [[nodiscard]] Range range_of_next(const FormulaNode& node) const;

  UseTable uses_;
  std::vector<Scope> scopes_;
  std::vector<Range> ranges_;  // Of the first nodes: they are worked out when asked for.
  std::vector<bool> is_visited_;
};

}  // namespace kirsch::core
