#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"
#include "target/target.h"

// The tensors that rewrites add to a Graph.
namespace kirsch::core {

// Each derived constant is a stage to compile, so no formula gets more.
constexpr int most_derived_values = 32;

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

// A counter whose value is the position that it is read at.
int plain_counter(Tensors& tensors);

}  // namespace kirsch::core
