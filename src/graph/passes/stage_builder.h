#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"

namespace kirsch::core {

// Assembles a stage from the formulas of others, sharing equal nodes and equal Uses.
class StageBuilder {
 public:
  // May give the node that stands for a node of the source, or `no_node` to have it copied.
  using Replace = std::function<NodeId(NodeId)>;

  explicit StageBuilder(std::vector<IndexInfo> indices) { stage_.indices = std::move(indices); }

  // Copies the formula of a stage whose Uses are in this one's indices, and its reduction if it has one.
  // Returns its results.
  std::vector<NodeId> import(const Stage& source, const Replace& replace = nullptr);
  // `place` is the last of its Subscripts, if it is gathered.
  NodeId read(const Use& use, DType type, NodeId place = no_node);
  NodeId subscript(const Use& use, int dimension, NodeId position, NodeId earlier);
  void write(Use output, NodeId value);

  NodeBuilder& nodes() { return nodes_; }
  // Its reductions; its nodes are not in it yet.
  Formula& formula() { return stage_.formula; }
  [[nodiscard]] const std::vector<IndexInfo>& indices() const { return stage_.indices; }
  // The stage so far, which need have no output.
  [[nodiscard]] Stage untidied() const;
  // The stage, tidied.
  Stage finish();
  // The same, but its parallel indices stay as they are.
  Stage finish_in_place();

 private:
  int operand_for(const Use& use);

  Stage stage_;
  NodeBuilder nodes_;
  std::unordered_map<Use, int, UseHash> operands_;
};

// Drops the nodes and inputs that no result or term needs; or also, with its indices, a reduction that no
// result needs.
enum class Unused : std::uint8_t { Values, ReductionToo };
[[nodiscard]] Stage without_unused_parts(Stage stage, Unused unused = Unused::Values);

// Restores the invariants of a Stage: drops unused nodes and inputs, and the parallel indices of size 1 that
// some output lacks, and puts the indices in the order of the first output.
[[nodiscard]] Stage tidy(Stage stage);

// The elementwise stage that computes some values of `stage` and no more, and writes them to `outputs`.
// A node in `stored` is read back through its Use rather than computed. Gives nothing if that needs the
// reduction, or more than `max_nodes` nodes. Takes time by the size of the result.
std::optional<Stage> extract(const Stage& stage, const std::vector<NodeId>& values, std::vector<Use> outputs,
                             const std::unordered_map<NodeId, Use>& stored, std::size_t max_nodes);

// The input that a Read or a Subscript refers to.
std::optional<int> operand_of(const FormulaNode& node);

}  // namespace kirsch::core
