#include "arrays/views.h"

#include <numeric>

#include "graph/complex_tensor.h"

namespace kirsch::core {
namespace {

// -1 if there is none.
int blocked_dimension(const TensorInfo& tensor) {
  for (std::size_t d = 0; d < tensor.layout.size(); ++d) {
    if (tensor.layout[d].block != 0) return static_cast<int>(d);
  }
  return -1;
}

// The dimensions, the smallest stride first.
SmallVector<int, 32> by_rising_stride(const View& view) {
  SmallVector<int, 32> order(view.shape().size(), 0);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int d) { return std::pair(std::abs(view.byte_strides()[d]), -d); });
  return order;
}

struct CopyLoop {
  i64 count;
  i64 from_step;
  i64 to_step;
};

template <int Bytes>
void copy_spaced(const std::byte* from, std::byte* to, CopyLoop loop) {
  for (i64 i = 0; i < loop.count; ++i)
    std::memcpy(to + (i * loop.to_step), from + (i * loop.from_step), Bytes);
}

// The last loop is outermost.
void copy_nest(const std::byte* from, std::byte* to, std::span<const CopyLoop> loops, int element_bytes) {
  const CopyLoop loop = loops.back();
  if (loops.size() > 1) {
    for (i64 i = 0; i < loop.count; ++i) {
      copy_nest(from + (i * loop.from_step), to + (i * loop.to_step), loops.first(loops.size() - 1),
                element_bytes);
    }
  } else if (loop.from_step == element_bytes && loop.to_step == element_bytes) {
    std::memcpy(to, from, loop.count * element_bytes);
  } else {
    constexpr std::array copies = {copy_spaced<1>, copy_spaced<2>, copy_spaced<4>, copy_spaced<8>,
                                   copy_spaced<16>};
    copies[__builtin_ctz(element_bytes)](from, to, loop);
  }
}

}  // namespace

Tensor describe_tensor(const TensorInfo& tensor) {
  if (tensor.is_complex) return describe_tensor(as_declared(tensor));
  const Sizes shape = fixed_sizes(tensor.shape);
  Tensor stored{{shape.begin(), shape.end()}, tensor.name, tensor.type, {}, tensor.role == Role::Constant};
  for (const Axis& axis : tensor.layout) stored.strides.push_back(axis.stride.fixed());
  if (const int d = blocked_dimension(tensor); d >= 0) {
    const Axis& axis = tensor.layout[d];
    stored.shape[d] = ceil_div(shape[d], axis.block);
    stored.strides[d] = axis.block_stride.fixed();
    stored.shape.push_back(axis.block);
    stored.strides.push_back(axis.stride.fixed());
  }
  return stored;
}

std::vector<Tensor> describe_tensors(const Graph& graph, Role role) {
  std::vector<Tensor> tensors;
  const Sizes values = typical_values(graph);
  for (const TensorInfo& tensor : graph.tensors) {
    if (tensor.role == role) tensors.push_back(describe_tensor(at_sizes(tensor, values)));
  }
  return tensors;
}

std::vector<int> arguments_of(const Graph& graph) {
  std::vector<int> arguments;
  for (const Role role : {Role::Input, Role::Output}) {
    for (int number = 0; number < std::ssize(graph.tensors); ++number) {
      if (graph.tensors[number].role == role) arguments.push_back(number);
    }
  }
  return arguments;
}

TensorInfo tensor_info_of(const Tensor& tensor) {
  const View view(static_cast<void*>(nullptr), tensor);
  byte_range(view);
  TensorInfo info{tensor.name, tensor.type, tensor.is_constant ? Role::Constant : Role::Input,
                  to_sizes(tensor.shape)};
  info.layout = row_major(info.shape);
  info.layout = *layout_of(view, info);
  return info;
}

Sizes logical_shape(const View& view, const TensorInfo& declared) {
  Sizes shape = to_sizes(view.shape());
  const int d = blocked_dimension(declared);
  if (d < 0 || shape.size() != declared.shape.size() + 1) return shape;
  const i64 block = declared.layout[d].block;
  shape.pop_back();
  shape[d] = shape[d] == ceil_div(declared.shape[d].typical(), block) ? declared.shape[d].typical()
                                                                      : checked_multiply(shape[d], block);
  return shape;
}

void check_view(const View& view, const TensorInfo& tensor) {
  const char* role = tensor.role == Role::Input    ? "input"
                     : tensor.role == Role::Output ? "output"
                                                   : "constant";
  if (view.type() != tensor.type) {
    refuse("{} '{}' must be {}, but the array is {}", role, tensor.name, name_of(tensor.type),
           name_of(view.type()));
  }
  if (std::ranges::equal(view.shape(), tensor.shape)) return;
  const Tensor stored = describe_tensor(tensor);
  if (std::ranges::equal(view.shape(), stored.shape)) return;
  refuse("{} '{}' must have the shape {}{}, but the array has {}", role, tensor.name,
         shape_text(tensor.shape),
         blocked_dimension(tensor) < 0 ? "" : ", or in blocks " + shape_text(stored.shape),
         shape_text(view.shape()));
}

std::optional<Layout> layout_of(const View& view, const TensorInfo& tensor) {
  if (element_count(tensor.shape) == 0) return tensor.layout;
  const bool is_stored_form = view.shape().size() > tensor.shape.size();
  Layout layout = is_stored_form || blocked_dimension(tensor) < 0 ? tensor.layout : row_major(tensor.shape);
  for (std::size_t d = 0; d < view.shape().size(); ++d) {
    if (view.shape()[d] == 1) continue;
    if (view.byte_strides()[d] % bytes_of(tensor.type) != 0) return std::nullopt;
    Size& stride = d == layout.size()     ? layout[blocked_dimension(tensor)].stride
                   : layout[d].block != 0 ? layout[d].block_stride
                                          : layout[d].stride;
    stride = view.byte_strides()[d] / bytes_of(tensor.type);
  }
  return layout;
}

OffsetRange byte_range(const View& view) {
  Layout layout;
  for (const i64 stride : view.byte_strides()) layout.push_back({stride});
  OffsetRange range = offset_range(to_sizes(view.shape()), layout);
  if (range.end == 0) return range;
  range.end = checked_add(range.end, bytes_of(view.type()) - 1);
  checked_add(range.end, checked_multiply(range.begin, -1));
  return range;
}

Sizes dense_strides_like(const View& view) {
  Sizes strides(view.shape().size(), 0);
  i64 stride = bytes_of(view.type());
  for (const int d : by_rising_stride(view)) {
    strides[d] = stride;
    stride = checked_multiply(stride, std::max<i64>(view.shape()[d], 1));
  }
  return strides;
}

std::array<std::pair<View, View>, 2> matching_parts(const View& plain, const View& stored,
                                                    const TensorInfo& tensor) {
  const int d = blocked_dimension(tensor);
  const i64 block = tensor.layout[d].block;
  Sizes strides = to_sizes(plain.byte_strides());
  const i64 step = plain.byte_strides()[d];
  strides.push_back(step);
  strides[d] = checked_multiply(step, block);
  const auto part = [&](i64 first_block, i64 blocks, i64 width) {
    Sizes shape = to_sizes(stored.shape());
    shape[d] = blocks;
    shape.back() = width;
    const auto within = [&](const View& whole, View::Numbers byte_strides) {
      void* const first =
          static_cast<std::byte*>(whole.data()) + (width == 0 ? 0 : first_block * byte_strides[d]);
      return View(first, whole.type(), to_numbers(shape), byte_strides);
    };
    return std::pair(within(plain, to_numbers(strides)), within(stored, stored.byte_strides()));
  };
  const i64 whole_blocks = tensor.shape[d].fixed() / block;
  return {part(0, whole_blocks, block), part(whole_blocks, 1, tensor.shape[d].fixed() % block)};
}

void copy_elements(const View& from, const View& to) {
  const int element_bytes = bytes_of(to.type());
  SmallVector<CopyLoop, 8> loops{{1, element_bytes, element_bytes}};
  for (const int d : by_rising_stride(to)) {
    const CopyLoop loop{to.shape()[d], from.byte_strides()[d], to.byte_strides()[d]};
    if (loop.count == 0) return;
    if (loop.count == 1) continue;
    CopyLoop& inner = loops.back();
    if (inner.count == 1) {
      inner = loop;
    } else if (loop.from_step == inner.count * inner.from_step &&
               loop.to_step == inner.count * inner.to_step) {
      inner.count *= loop.count;
    } else {
      loops.push_back(loop);
    }
  }
  copy_nest(static_cast<const std::byte*>(from.data()), static_cast<std::byte*>(to.data()),
            {loops.data(), loops.size()}, element_bytes);
}

}  // namespace kirsch::core
