#include "graph/complex_tensor.h"

namespace kirsch::core {

TensorInfo as_real(TensorInfo tensor) {
  if (!is_complex(tensor.type)) return tensor;
  if (tensor.shape.size() >= max_rank) {
    refuse("'{}' has rank {}, and the limit for a complex tensor is {}", tensor.name, tensor.shape.size(),
           max_rank - 1);
  }
  for (Axis& axis : tensor.layout) axis = {axis.stride * 2, axis.block, axis.block_stride * 2};
  tensor.shape.push_back(2);
  tensor.layout.push_back({1});
  tensor.offset = checked_multiply(tensor.offset, 2);
  tensor.type = part_type_of(tensor.type);
  tensor.is_complex = true;
  return tensor;
}

TensorInfo as_declared(TensorInfo tensor) {
  if (!tensor.is_complex) return tensor;
  tensor.shape.pop_back();
  tensor.layout.pop_back();
  for (Axis& axis : tensor.layout)
    axis = {floor_div(axis.stride, 2), axis.block, floor_div(axis.block_stride, 2)};
  tensor.offset /= 2;
  tensor.type = complex_type_of(tensor.type);
  tensor.is_complex = false;
  return tensor;
}

}  // namespace kirsch::core
