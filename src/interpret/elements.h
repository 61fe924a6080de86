#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "graph/graph.h"

namespace kirsch::core {

// Calls `visit` with each position of a shape, in row-major order.
template <class Visit>
void for_each_position(const Sizes& shape, Visit visit) {
  Sizes position(shape.size(), 0);
  for (i64 left = element_count(shape); left > 0; --left) {
    visit(position);
    for (std::size_t d = shape.size(); d-- > 0 && ++position[d] == shape[d];) position[d] = 0;
  }
}

// From the tensor's first element.
inline i64 byte_offset_of(const TensorInfo& tensor, const Sizes& position) {
  i64 offset = 0;
  for (std::size_t d = 0; d < position.size(); ++d) offset += tensor.layout[d].offset_of(position[d]).fixed();
  return offset * bytes_of(tensor.type);
}

// `first` is the address of the tensor's first element, with any alignment.
inline u64 load_element(const TensorInfo& tensor, const void* first, const Sizes& position) {
  u64 bits = 0;
  std::memcpy(&bits, static_cast<const std::byte*>(first) + byte_offset_of(tensor, position),
              bytes_of(tensor.type));
  return bits;
}

inline void store_element(const TensorInfo& tensor, void* first, const Sizes& position, u64 bits) {
  std::memcpy(static_cast<std::byte*>(first) + byte_offset_of(tensor, position), &bits,
              bytes_of(tensor.type));
}

// Between tensors of one type and shape, in any layouts, blocked ones too.
inline void copy_between_layouts(const TensorInfo& from, const void* source, const TensorInfo& to,
                                 void* destination) {
  for_each_position(fixed_sizes(from.shape), [&](const Sizes& position) {
    store_element(to, destination, position, load_element(from, source, position));
  });
}

}  // namespace kirsch::core
