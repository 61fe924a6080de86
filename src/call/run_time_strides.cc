#include "call/run_time_strides.h"

#include <algorithm>
#include <numeric>

namespace kirsch::core {

bool take_strides(const TensorInfo& given, TensorInfo& tensor, std::vector<Symbol>& symbols, Sizes& values) {
  if (symbols.empty()) {
    tensor.layout = given.layout;
    return true;
  }
  if (std::ranges::any_of(given.layout, [](const Axis& axis) { return axis.block != 0; })) return false;
  std::vector<std::size_t> order(given.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](std::size_t d) { return std::pair(std::abs(given.layout[d].stride.fixed()), ~d); });

  // What the dimensions so far span, in the array and at any size.
  i64 spanned = 0;
  Size span = 0;
  for (const std::size_t d : order) {
    const i64 stride = given.layout[d].stride.fixed();
    const i64 magnitude = std::abs(stride);
    Size general = magnitude == spanned ? span : magnitude;
    if (stride == 0 || tensor.shape[d] == 1) {
      tensor.layout[d] = {};
      continue;
    }
    if (magnitude != spanned && !span.is_fixed()) {
      if (std::ssize(symbols) == max_program_symbols) return false;
      // Rows that start on lines are worth code of their own.
      const i64 line = 64 / bytes_of(tensor.type);
      const i64 unit = magnitude % line == 0 ? line : 1;
      symbols.push_back({.number = static_cast<int>(symbols.size()),
                         .typical = ((typical_extent(span) / unit) + 2) | 1,
                         .least = 1,
                         .name = fmt::format("{}.stride{}", tensor.name, d)});
      values.push_back(magnitude / unit);
      general = Size::of(symbols.back()) * unit;
    }
    tensor.layout[d] = {stride < 0 ? -general : general};
    spanned = checked_multiply(magnitude, given.shape[d].fixed());
    span = general * tensor.shape[d];
  }
  return true;
}

}  // namespace kirsch::core
