#pragma once

#include "front/statement.h"
#include "graph/shape_text.h"

namespace kirsch::core {

// A Graph that grows a tensor at a time.
class GraphBuilder {
 public:
  // Returns the tensor's number. Refuses one that is past the limits.
  int add_tensor(TensorInfo tensor);

  // Adds `tensor`, with the stages that compute it. Its element at the statement's first indices, one for
  // each dimension, is `value`. One reduction that uses all of those stays in its stage; each other one gets
  // a stage and an intermediate of its own.
  int define(TensorInfo tensor, Definition& statement, NodeId value);

  // The number of the Counter tensor of this type, which is added when first needed.
  int counter(DType type);
  // Keeps it, unless it is known or cannot fail.
  void require(Requirement requirement);

  // Returns the number for an Op::Require.
  u64 add_check(const std::string& message);

  [[nodiscard]] const TensorInfo& tensor(int number) const { return graph_.tensors[number]; }
  void add_stage(Stage stage) { graph_.stages.push_back(std::move(stage)); }
  Graph finish() && { return std::move(graph_); }

 private:
  Graph graph_;
  std::unordered_map<DType, int> counters_;
  std::unordered_map<std::string, u64> checks_;
};

// A row-major tensor. Refuses a shape that is past the limits.
TensorInfo make_tensor(std::string name, DType type, Role role, const Shape& shape);

}  // namespace kirsch::core
