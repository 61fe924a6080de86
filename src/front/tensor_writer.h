#pragma once

#include "front/complex_contraction.h"

namespace kirsch::core {

// Adds the tensor that one statement defines to a Graph, be it real or complex.
class TensorWriter {
 public:
  TensorWriter(GraphBuilder& graph, ValueBuilder& values, std::string name)
      : graph_(graph), values_(values), name_(std::move(name)), parts_(values.statement()) {}

  // As `reduce`, but a complex sum may become a real contraction, with tensors of its own.
  Value reduce(Reducer reducer, const std::vector<int>& indices, const Value& term);

  // As GraphBuilder::define, for a tensor as it is declared. `value` is converted to its type. A complex
  // intermediate is a pair of planes, and the number is the real one's.
  int define(TensorInfo tensor, const Value& value);

 private:
  int define_output(const TensorInfo& tensor, NodeId real, NodeId imag);
  Planes define_planes(TensorInfo tensor, NodeId real, NodeId imag);

  GraphBuilder& graph_;
  ValueBuilder& values_;
  std::string name_;
  PartIndices parts_;
};

// An element of a real or a complex tensor, at accesses to its declared dimensions that are within it.
Value read_element(const GraphBuilder& graph, ValueBuilder& values, Use use);

}  // namespace kirsch::core
