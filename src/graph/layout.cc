#include "graph/layout.h"

namespace kirsch::core {

Layout row_major(const Sizes& shape) {
  Layout layout(shape.size(), Axis{});
  i64 stride = 1;
  for (std::size_t d = shape.size(); d-- > 0;) {
    layout[d].stride = stride;
    stride = checked_multiply(stride, std::max<i64>(shape[d], 1));
  }
  return layout;
}

Layout column_major(const Sizes& shape) {
  Sizes reversed = shape;
  std::ranges::reverse(reversed);
  Layout layout = row_major(reversed);
  std::ranges::reverse(layout);
  return layout;
}

Layout blocked(const Sizes& shape, int dimension, i64 block) {
  Sizes outer = shape;
  outer[dimension] = ceil_div(shape[dimension], block);
  outer.push_back(block);
  Layout layout = row_major(outer);
  layout.pop_back();
  layout[dimension] = {1, block, layout[dimension].stride};
  return layout;
}

i64 element_count(const Sizes& shape) {
  if (std::ranges::find(shape, 0) != shape.end()) return 0;
  i64 count = 1;
  for (const i64 extent : shape) count = checked_multiply(count, extent);
  return count;
}

OffsetRange offset_range(const Sizes& shape, const Layout& layout) {
  if (element_count(shape) == 0) return {};
  OffsetRange range{0, 1};
  const auto extend = [&](i64 steps, i64 stride) {
    i64& side = stride < 0 ? range.begin : range.end;
    side = checked_add(side, checked_multiply(steps, stride));
  };
  for (std::size_t d = 0; d < shape.size(); ++d) {
    const Axis& axis = layout[d];
    const i64 last = shape[d] - 1;
    if (axis.block == 0) {
      extend(last, axis.stride);
    } else {
      // Blocks never interleave, so the last position is also the farthest.
      extend(last / axis.block, axis.block_stride);
      extend(last % axis.block, axis.stride);
    }
  }
  return range;
}

}  // namespace kirsch::core
