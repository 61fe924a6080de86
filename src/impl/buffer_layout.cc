#include "impl/buffer_layout.h"

#include <cstdlib>

namespace kirsch::core {
namespace {

// Dimension numbers, the outermost first.
using DimensionOrder = SmallVector<int, 8>;

template <class Rank>
DimensionOrder order_by(std::size_t rank_count, Rank rank) {
  DimensionOrder order;
  for (int d = 0; d < static_cast<int>(rank_count); ++d) order.push_back(d);
  std::ranges::sort(order, {}, [&](int d) { return std::pair(rank(d), d); });
  return order;
}

Size room_for_dimension(Size extent) { return extent == 0 ? 1 : room_for(extent); }

BufferLayout dense_in_order(const Shape& shape, const DimensionOrder& order, DType type,
                            const Target& target) {
  BufferLayout result{Layout(shape.size(), Axis{})};
  const i64 line_elements = std::max(target.line / bytes_of(type), 1);
  bool is_row_settled = !target.abilities().has_caches;
  Size stride = 1;
  for (std::size_t position = order.size(); position-- > 0;) {
    const Size extent = room_for_dimension(shape[order[position]]);
    if (!is_row_settled && extent != 1 && stride != 1) {
      const Size row = stride;
      if (!stride.is_fixed()) {
        stride = ((floor_div(ceil_div(stride, line_elements), 2) * 2) + 1) *
                 line_elements;  // An odd number of lines.
      } else if (stride.fixed() > 4 * line_elements) {
        stride = round_up(stride, line_elements);
      }
      if (stride.is_fixed() && stride.fixed() * bytes_of(type) % 1024 == 0) stride += line_elements;
      if (stride != row) result.padded_row = stride;
      is_row_settled = true;
    }
    result.layout[order[position]].stride = stride;
    stride *= extent;
  }
  result.bytes = stride * bytes_of(type);
  return result;
}

BufferLayout panel_layout(const Operand& operand, const Shape& shape, const DimensionOrder& order,
                          const IndexSizes& panels, DType type) {
  BufferLayout result{Layout(shape.size(), Axis{})};
  Size stride = 1;
  for (std::size_t p = panels.size(); p-- > 0;) {
    result.layout[plain_dimension_of(operand, panels[p].index)] = {.stride = stride, .block = panels[p].size};
    stride *= panels[p].size;
  }
  for (std::size_t position = order.size(); position-- > 0;) {
    Axis& axis = result.layout[order[position]];
    const Size count = ceil_div(room_for_dimension(shape[order[position]]), std::max<i64>(axis.block, 1));
    (axis.block == 0 ? axis.stride : axis.block_stride) = stride;
    if (count == 1) axis = {.stride = axis.stride};
    stride *= count;
  }
  result.bytes = stride * bytes_of(type);
  return result;
}

}  // namespace

Size room_for(Size extent) {
  constexpr i64 most_spare_factor = 4;
  return extent.most() / most_spare_factor <= typical_extent(extent) ? std::max<i64>(extent.most(), 0)
                                                                     : extent;
}

i64 used_bytes(Size bytes, const Shape& shape, DType type) {
  if (symbols_of(shape) == 0) return typical_extent(bytes);
  return std::min(typical_extent(bytes) / bytes_of(type), typical_count(shape)) * bytes_of(type);
}

int plain_dimension_of(const Operand& operand, int index) {
  int found = -1;
  for (int d = 0; d < std::ssize(operand.accesses); ++d) {
    if (operand.accesses[d].coefficient_of(index) == 0) continue;
    if (found >= 0 || !operand.accesses[d].is_plain()) return -1;
    found = d;
  }
  return found;
}

BufferLayout dense_like(const Shape& shape, std::span<const Axis> like, DType type, const Target& target) {
  return dense_in_order(shape,
                        order_by(shape.size(), [&](int d) { return -std::abs(like[d].stride.typical()); }),
                        type, target);
}

BufferLayout buffer_layout(const Spec& spec, int operand, const LayoutChoice& choice, DType type,
                           const Target& target) {
  const Operand& info = spec.operand(operand);
  const Shape shape = extents_of(spec, operand);
  if (choice.kind == LayoutChoice::Kind::Same) {
    // An output that has no gaps keeps its layout, and is then written back as one flat run.
    const Layout same(spec.axes_of(operand).begin(), spec.axes_of(operand).end());
    if (info.is_output() && same == row_major(shape))
      return {same, room_for(element_count(shape)) * bytes_of(type)};
    return dense_like(shape, spec.axes_of(operand), type, target);
  }
  const DimensionOrder order = order_by(shape.size(), [&](int d) {
    if (choice.kind == LayoutChoice::Kind::RowMajor) return d;
    if (choice.kind == LayoutChoice::Kind::ColumnMajor) return -d;
    if (info.accesses[d].terms.empty()) return max_indices;
    const int index = info.accesses[d].terms[0].index;
    return spec.operation->is_reduction(index) ? max_indices + index : index;
  });
  if (choice.panels.empty()) return dense_in_order(shape, order, type, target);
  return panel_layout(info, shape, order, choice.panels, type);
}

}  // namespace kirsch::core
