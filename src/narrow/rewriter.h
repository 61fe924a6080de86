#pragma once

#include <functional>
#include <string>
#include <vector>

#include "graph/dot.h"
#include "graph/graph.h"
#include "target/target.h"

// What the passes of `narrow` build their stages with.
namespace kirsch::core {

using Tensors = std::vector<TensorInfo>;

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

// For each node, the indices that its value depends on, one bit each. A reduction's depends on all.
std::vector<u64> indices_of_nodes(const Stage& stage);
u64 indices_of_level(const Stage& stage, int level);

// How far apart, in elements, a use's tensor has the neighbours along an index.
i64 stride_along(const Use& use, int index, const Tensors& tensors);
// Of `among`, the parallel index that the output is most nearly contiguous along, or -1. Vectors will likely
// run along it.
int likely_lanes_index(const Stage& stage, u64 among, const Tensors& tensors);

bool touches_narrow_numbers(const Stage& stage, const Tensors& tensors);
bool has_dot(const Stage& stage);
bool has_subscript(const Stage& stage);
inline bool is_derived(const Stage& stage, const Tensors& tensors) {
  return tensors[stage.outputs[0].tensor].is_derived;
}

// Each derived constant is a stage to compile, so no formula gets more.
constexpr int most_derived_values = 32;

// The different elements that a use reads, at most.
double elements_read(const Use& use, const Stage& stage, const Tensors& tensors);

// Whether what a use reads is known at compile time.
bool is_known(const Use& use, const Stage& stage, const Tensors& tensors);
// Whether that holds for all that a stage reads, and it has no check that could fail.
bool is_known(const Stage& stage, const Tensors& tensors);

// Appends an intermediate whose name starts with `stem`, and gives its number.
int add_intermediate(Tensors& tensors, const std::string& stem, DType type, const Shape& shape);
// One that is read or written along `indices`, in that order. If it is derived, and `lanes_index` is among
// them, that comes first and in blocks, so that a row of vectors reads it as one run.
struct NewTensor {
  std::string stem;
  DType type = DType::I32;
  std::vector<int> indices;
  bool is_derived = false;
  int lanes_index = -1;
};
Use add_tensor_along(Tensors& tensors, NewTensor tensor, const std::vector<IndexInfo>& indices, Isa isa);
// The set's indices in rising order.
std::vector<int> indices_in(u64 set);

// A counter whose value is the position that it is read at.
int plain_counter(Tensors& tensors);

}  // namespace kirsch::core
