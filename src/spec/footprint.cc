#include "spec/footprint.h"

#include <cstdlib>

namespace kirsch::core {

Footprint footprint_of(const Spec& spec, int operand, int line_bytes) {
  const Operand& info = spec.operand(operand);
  if (!info.has_traffic() || spec.placements[operand].is_outside) return {};
  const i64 element_bytes = bytes_of(info.type);
  bool is_regular = true;

  struct Repeat {
    i64 stride_bytes;
    i64 count;
    Size step;
  };
  SmallVector<Repeat, 8> repeats;
  const auto add = [&](Size step, i64 count) {
    const i64 stride = step.typical();
    if (count <= 1 || stride == 0) return;
    is_regular &= stride > 0;
    repeats.push_back({std::abs(stride) * element_bytes, count, step});
    for (std::size_t r = repeats.size() - 1; r > 0 && repeats[r].stride_bytes < repeats[r - 1].stride_bytes;
         --r) {
      std::swap(repeats[r], repeats[r - 1]);
    }
  };
  // A gather touches no more elements than there are points to read them.
  double gathered = info.is_gathered ? volume_of(spec, ~info.indices) : 0;
  const Axis* axis = spec.axes.data() + info.first_axis;
  for (const Access& access : info.accesses) {
    i64 extent = span_of(access, spec.sizes).extent();
    if (info.is_gathered && (!access.reach.is_fixed() || access.reach.fixed() > 0)) {
      extent = static_cast<i64>(std::min(static_cast<double>(extent), gathered));
      gathered = 1;
      is_regular = false;
    }
    if (axis->block == 0) {
      add(axis->stride, extent);
    } else {
      add(axis->stride, std::min(extent, axis->block));
      add(axis->block_stride, ceil_div(extent, axis->block));
    }
    ++axis;
  }

  i64 run_bytes = element_bytes;
  i64 run_stride_bytes = 0;
  double runs = 1;
  int alignment_bytes = spec.placements[operand].alignment_bytes;
  for (const Repeat& repeat : repeats) {
    if (run_stride_bytes == 0 && repeat.stride_bytes <= run_bytes + line_bytes - element_bytes) {
      // A tensor may span 63 bits, which leaves no room for rounding it up to lines.
      run_bytes += std::min((repeat.count - 1) * repeat.stride_bytes, (i64{1} << 62) - run_bytes);
      continue;
    }
    if (run_stride_bytes == 0) run_stride_bytes = repeat.stride_bytes;
    is_regular &= static_cast<double>(repeat.stride_bytes) == runs * static_cast<double>(run_stride_bytes);
    is_regular &= repeat.step.is_fixed();
    runs *= static_cast<double>(repeat.count);
    alignment_bytes = alignment_after(alignment_bytes, repeat.step.divisor() * element_bytes);
  }
  // A run starts at any multiple of its alignment within a line, with equal odds.
  alignment_bytes = std::min(alignment_bytes, line_bytes);
  const i64 aligned_bytes = (run_bytes + alignment_bytes - 1) & -i64{alignment_bytes};
  const double lines = runs * static_cast<double>(aligned_bytes + line_bytes - alignment_bytes) / line_bytes;
  return {run_bytes, runs, run_stride_bytes, is_regular, lines};
}

}  // namespace kirsch::core
