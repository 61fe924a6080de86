#pragma once

#include "front/complex_contraction.h"
#include "front/operations.h"

namespace kirsch::core {

// Adds the tensor that one statement defines to a Graph, be it real or complex.
class TensorWriter {
 public:
  TensorWriter(GraphBuilder& graph, ValueBuilder& values, std::string name)
      : graph_(graph), values_(values), name_(std::move(name)), parts_(values.statement()) {}

  // As `reduce`, but a complex sum may become a real contraction, with tensors of its own.
  Value reduce(Reducer reducer, const Terms& terms, const Value& term);

  // As GraphBuilder::define, for a tensor as it is declared. `value` is converted to its type. A complex
  // intermediate is a pair of planes, and the number is the real one's.
  int define(TensorInfo tensor, const Value& value);
  // The same for one that `declare_with_planes` has added.
  void define_declared(int number, const Value& value);

 private:
  NodeId interleave(Planes planes, std::size_t rank);
  int define_output(const TensorInfo& tensor, NodeId real, NodeId imag);
  Planes define_planes(TensorInfo tensor, NodeId real, NodeId imag);

  GraphBuilder& graph_;
  ValueBuilder& values_;
  std::string name_;
  PartIndices parts_;
};

// Adds a tensor that is read before it is defined. A complex one is read from planes, even if it is an
// output.
int declare_with_planes(GraphBuilder& graph, TensorInfo tensor);

// An element of a real or a complex tensor, at accesses to its declared dimensions that are within it.
Value read_element(const GraphBuilder& graph, ValueBuilder& values, Use use);

}  // namespace kirsch::core
