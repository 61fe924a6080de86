#pragma once

#include "front/graph_builder.h"
#include "front/value.h"
#include "graph/constraints.h"

namespace kirsch::core {

// The conditions under which the value that is being built counts: those of the `where`s and the ranges
// around it.
class Guards {
 public:
  Guards(GraphBuilder& graph, ValueBuilder& values) : graph_(graph), values_(values) {}

  void push(const Value& condition, bool truth) { guards_.push_back({condition, truth, open_reductions_}); }
  void pop(std::size_t count = 1) { guards_.resize(guards_.size() - count); }
  [[nodiscard]] bool empty() const { return guards_.empty(); }
  [[nodiscard]] std::size_t size() const { return guards_.size(); }
  void enter_reduction() { ++open_reductions_; }
  void leave_reduction() { --open_reductions_; }

  // Whether they are sure to keep a margin from being negative.
  bool imply(const Access& margin);
  // A claim that also holds wherever they do not. With `checked`, the value that a run-time check is about,
  // those are left out that would make a reduction be done again for each position of their own indices.
  NodeId excuse(NodeId claim, NodeId checked = no_node);

 private:
  struct Guard {
    Value condition;
    bool truth = true;
    int open_reductions = 0;
  };

  GraphBuilder& graph_;
  ValueBuilder& values_;
  std::vector<Guard> guards_;
  int open_reductions_ = 0;
};

}  // namespace kirsch::core
