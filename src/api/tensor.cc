#include <kirsch/tensor.hpp>

#include "graph/dtype.h"
#include "graph/shape_text.h"

namespace kirsch {

View::View(void* data, DType type, Numbers shape, Numbers byte_strides)
    : data_(data), type_(type), rank_(static_cast<std::uint32_t>(shape.size())) {
  if (shape.size() > max_rank)
    core::refuse("an array has {} dimensions; the limit is {}", shape.size(), max_rank);
  if (type > DType::C128) core::refuse("{} is not an element type", static_cast<int>(type));
  if (!byte_strides.empty() && byte_strides.size() != shape.size()) {
    core::refuse("an array has {} dimensions, but {} strides", shape.size(), byte_strides.size());
  }
  std::int64_t dense = core::bytes_of(type);
  for (std::size_t d = rank_; d-- > 0;) {
    if (shape[d] < 0) core::refuse("the shape {} has a negative extent", core::shape_text(shape));
    shape_[d] = shape[d];
    byte_strides_[d] = byte_strides.empty() ? dense : byte_strides[d];
    if (byte_strides.empty()) dense = core::checked_multiply(dense, std::max<std::int64_t>(shape[d], 1));
  }
}

View::View(const void* data, DType type, Numbers shape, Numbers byte_strides)
    : View(const_cast<void*>(data), type, shape, byte_strides) {
  is_writable_ = false;
}

View::View(void* data, const Tensor& tensor) : View(data, tensor.type, tensor.shape, tensor.strides) {
  for (std::size_t d = 0; d < tensor.strides.size(); ++d) {
    byte_strides_[d] = core::checked_multiply(tensor.strides[d], core::bytes_of(type_));
  }
}

View::View(const void* data, const Tensor& tensor) : View(const_cast<void*>(data), tensor) {
  is_writable_ = false;
}

}  // namespace kirsch
