#pragma once

#include <set>

#include "front/order_recurrences.h"
#include "front/statement.h"
#include "graph/shape_text.h"

namespace kirsch::core {

// The tensors that hold the real and the imaginary parts of a complex one. If the two are one, it holds the
// parts in its last dimension.
using Planes = std::array<int, 2>;

// A Graph that grows a tensor at a time.
class GraphBuilder {
 public:
  // Returns the tensor's number. Refuses one that is past the limits. A complex one is added `as_real`.
  int add_tensor(TensorInfo tensor);

  // Adds `tensor`, with the stages that compute it. Its element at the statement's first indices, one for
  // each dimension, is `value`. One reduction that uses all of those stays in its stage; each other one gets
  // a stage and an intermediate of its own.
  int define(TensorInfo tensor, Definition& statement, NodeId value);
  // The same for tensors of one shape that one stage writes, with these indices for their dimensions. They
  // get numbers in a row, and it returns the first.
  struct Result {
    TensorInfo tensor;
    NodeId value;
    int number = -1;  // If it has been added already.
  };
  int define(std::vector<Result> results, Definition& statement, const std::vector<int>& indices);

  // Where to read a complex tensor. Nothing for a real one.
  [[nodiscard]] std::optional<Planes> planes_of(int tensor) const;
  void set_planes(int tensor, Planes planes) { planes_[tensor] = planes; }
  // Whether each element is its own position, as in `let p[i < N] = i`. A gather from it only checks that.
  [[nodiscard]] bool holds_positions(int tensor) const { return positions_.contains(tensor); }
  // `stem` with the next number that it has not been given.
  std::string unused_name(const std::string& stem) {
    return stem + std::to_string(++name_counts_[named_stems_.emplace_back(stem)]);
  }

  // The number of the Counter tensor of this type, which is added when first needed.
  int counter(DType type);
  // Keeps it, unless it is known or cannot fail.
  void require(Requirement requirement);

  // Returns the number for an Op::Require.
  u64 add_check(const std::string& message);

  [[nodiscard]] const TensorInfo& tensor(int number) const { return graph_.tensors[number]; }
  // Its name and its shape in the source, whether it is complex, a plane of such a tensor, or neither.
  [[nodiscard]] std::string declared_name(int number) const;
  [[nodiscard]] Shape declared_shape(int number) const;
  void add_stage(Stage stage) { graph_.stages.push_back(std::move(stage)); }
  [[nodiscard]] int stage_count() const { return static_cast<int>(graph_.stages.size()); }
  std::optional<Cycle> order_stages_from(int first) {
    return order_recurrences(graph_, first, recurrence_count_);
  }
  // How much it holds, so that what a trial adds can be taken back.
  struct Mark {
    std::size_t tensors, stages, checks, requirements, names;
  };
  [[nodiscard]] Mark mark() const;
  void roll_back(const Mark& mark);

  Graph finish() && { return std::move(graph_); }

 private:
  Graph graph_;
  int recurrence_count_ = 0;
  std::unordered_map<DType, int> counters_;
  std::unordered_map<std::string, u64> checks_;
  std::unordered_map<int, Planes> planes_;
  std::set<int> positions_;
  std::unordered_map<std::string, int> name_counts_;
  std::vector<std::string> named_stems_;
};

// The indices that some nodes depend on, among IndexSpace::leaves() and in that order.
std::vector<int> free_indices(GraphBuilder& graph, Definition& statement, std::span<const NodeId> nodes);

// A row-major tensor. Refuses a shape that is past the limits.
TensorInfo make_tensor(std::string name, DType type, Role role, const Shape& shape);

}  // namespace kirsch::core
