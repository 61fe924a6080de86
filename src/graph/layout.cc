#include "graph/layout.h"

namespace kirsch::core {

Sizes typical_sizes(const Shape& extents) {
  Sizes sizes;
  for (const Size extent : extents) sizes.push_back(typical_extent(extent));
  return sizes;
}

Sizes fixed_sizes(const Shape& extents) {
  Sizes sizes;
  for (const Size extent : extents) sizes.push_back(extent.fixed());
  return sizes;
}

SymbolSet symbols_of(const Shape& extents) {
  SymbolSet symbols = 0;
  for (const Size extent : extents) symbols |= extent.symbols();
  return symbols;
}

Layout row_major(const Shape& shape) {
  Layout layout(shape.size(), Axis{});
  Size stride = 1;
  for (std::size_t d = shape.size(); d-- > 0;) {
    layout[d].stride = stride;
    if (shape[d] != 0) stride *= shape[d];
  }
  return layout;
}

Layout column_major(const Shape& shape) {
  Shape reversed = shape;
  std::ranges::reverse(reversed);
  Layout layout = row_major(reversed);
  std::ranges::reverse(layout);
  return layout;
}

Layout blocked(const Shape& shape, int dimension, i64 block) {
  Shape outer = shape;
  outer[dimension] = ceil_div(shape[dimension], block);
  outer.push_back(block);
  Layout layout = row_major(outer);
  layout.pop_back();
  layout[dimension] = {1, block, layout[dimension].stride};
  return layout;
}

Size element_count(const Shape& shape) {
  if (std::ranges::find(shape, 0) != shape.end()) return 0;
  Size count = 1;
  for (const Size extent : shape) count *= extent;
  return count;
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
  const auto extend = [&](i64 steps, Size step) {
    const i64 stride = step.fixed();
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

OffsetRange typical_offset_range(const Shape& shape, const Layout& layout) {
  Layout typical = layout;
  for (Axis& axis : typical) axis = {axis.stride.typical(), axis.block, axis.block_stride.typical()};
  return offset_range(typical_sizes(shape), typical);
}

bool is_dense(const Shape& shape, const Layout& layout) {
  const auto is_fixed = [](const Axis& axis) {
    return axis.stride.is_fixed() && axis.block_stride.is_fixed();
  };
  if (symbols_of(shape) == 0 && std::ranges::all_of(layout, is_fixed)) {
    const OffsetRange range = offset_range(fixed_sizes(shape), layout);
    return range.begin == 0 && range.end == element_count(shape);
  }
  Size last = 0;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    if (layout[d].block != 0 || layout[d].stride.typical() < 0) return false;
    last += layout[d].stride * (shape[d] - 1);
  }
  return last + 1 == element_count(shape);
}

}  // namespace kirsch::core
