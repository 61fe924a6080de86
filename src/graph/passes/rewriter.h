#pragma once

#include <functional>
#include <vector>

#include "graph/dot.h"
#include "graph/graph.h"

namespace kirsch::core {

// Makes a stage's formula anew, node by node. Its inputs keep their numbers until it is finished.
class Rewriter {
 public:
  // Gets a node's old number, and the node with its arguments' new numbers. Gives the node's new number, or
  // `no_node` to have it copied.
  using Translate = std::function<NodeId(NodeId, const FormulaNode&)>;

  explicit Rewriter(Stage stage) : stage_(std::move(stage)), old_(stage_.formula.nodes) {}

  void run(const Translate& translate);
  [[nodiscard]] NodeId renamed(NodeId old) const { return renamed_[old]; }

  NodeBuilder& nodes() { return nodes_; }
  // Its formula's nodes are the old ones, and so are its roots' numbers until `run` ends.
  Stage& stage() { return stage_; }

  NodeId read(const Use& use, DType type);
  // `op` of a value and a number of its type.
  NodeId apply(Op op, NodeId value, i64 number);
  NodeId dot(Dot kind, NodeId left, NodeId right, NodeId addend = no_node);

  Stage finish_untidied() &&;
  // It is tidied, if it has an output.
  Stage finish() &&;

 private:
  Stage stage_;
  std::vector<FormulaNode> old_;
  std::vector<NodeId> renamed_;
  NodeBuilder nodes_;
};

// The elementwise stage that computes one value of `stage`, over the same indices, and has no output yet.
Stage value_of(const Stage& stage, NodeId node);

}  // namespace kirsch::core
