#include "cpu/space/cuts.h"

#include <cmath>
#include <numeric>

#include "cpu/space/register_tiles.h"
#include "impl/legality.h"
#include "impl/run_time_cuts.h"

namespace kirsch::core {
namespace {

// The elements in a line of the narrowest operand that is contiguous along `index`, or 0.
i64 line_elements(const Spec& spec, int index, const Target& target) {
  i64 elements = 0;
  for (int number = 0; number < spec.operand_count(); ++number) {
    if (is_unit_stride(spec, number, index) && block_along(spec, number, index) == 0) {
      elements = std::max<i64>(elements, target.line / bytes_of(spec.operand(number).type));
    }
  }
  return elements;
}

// An index's stride in the largest operand that has any of `indices`; one that it lacks counts as far.
i64 leading_stride(const Spec& spec, IndexSet indices, int index) {
  int largest = -1;
  double most = 0;
  for (int number = 0; number < spec.operand_count(); ++number) {
    const Operand& operand = spec.operand(number);
    const double volume =
        operand.has_traffic() && (operand.indices & indices) != 0 ? volume_of(spec, operand.indices) : 0;
    if (volume > most) std::tie(most, largest) = std::pair(volume, number);
  }
  const i64 stride = largest < 0 ? 0 : std::abs(offset_along(spec, largest, index, 1));
  return stride == 0 ? std::numeric_limits<i64>::max() : stride;
}

// What divides every operand's blocks along `index`, or 0 if none has any.
i64 common_block(const Spec& spec, int index) {
  i64 block = 0;
  for (int number = 0; number < spec.operand_count(); ++number)
    block = std::gcd(block, block_along(spec, number, index));
  return block;
}

}  // namespace

bool has_blocks(const Spec& spec, int index) { return common_block(spec, index) != 0; }

i64 cut_unit(const Spec& spec, const RegisterTile& tile, int index, const Target& target) {
  i64 unit = tile.size_of(index);
  if (spec.operation->is_reduction(index)) {
    unit = index == tile.lanes_index ? i64{tile.lanes} * tile.accumulators
                                     : std::max<i64>(line_elements(spec, index, target), 1);
  }
  for (int number = 0; number < spec.operand_count(); ++number)
    unit = std::lcm(unit, std::max<i64>(block_along(spec, number, index), 1));
  return unit;
}

i64 even_cut(i64 extent, double most, i64 unit) {
  const i64 units = ceil_div(extent, unit);
  const double parts = std::ceil((static_cast<double>(extent) / std::max(most, 1.0)) - 0.1);
  return ceil_div(units, static_cast<i64>(
                             std::clamp(parts, 1.0, static_cast<double>(std::min(units, i64{1} << 62))))) *
         unit;
}

LoopAction block_loop(const Spec& spec, const RegisterTile& tile, IndexSet indices, double volume,
                      const Target& target) {
  struct Growth {
    int index;
    i64 rank;
    i64 unit;
    i64 size;
  };
  SmallVector<Growth, 8> growths;
  // A window's taps stay together, since they touch the same lines.
  const IndexSet windows = sliding_indices(*spec.operation) & spec.operation->reduction_indices;
  const bool is_alone = (indices & (indices - 1)) == 0;
  double taken = 1;
  for (int index = 0; index < spec.index_count(); ++index) {
    if (!contains(indices, index) || spec.sizes[index] == 1) continue;
    const i64 extent = spec.sizes[index];
    const i64 unit = cut_unit(spec, tile, index, target);
    const i64 line = is_alone ? 0 : line_elements(spec, index, target);
    const i64 least = std::min(extent, extent <= 3 * line ? extent : round_up(std::max<i64>(line, 1), unit));
    growths.push_back(
        {index, contains(windows, index) ? 0 : leading_stride(spec, indices, index), unit, least});
    taken *= static_cast<double>(least);
  }
  // Whole lines of many operands can hold more terms than one accumulator may add up.
  if ((indices & spec.operation->reduction_indices) != 0 && taken > std::max(volume, most_additions)) {
    for (Growth& growth : growths) {
      if (growth.index == tile.lanes_index) continue;
      taken /= static_cast<double>(std::exchange(growth.size, 1));
      if (!has_blocks(spec, growth.index)) growth.unit = 1;
    }
  }
  std::ranges::sort(growths, {}, [](const Growth& growth) { return std::pair(growth.rank, -growth.index); });
  LoopAction loop;
  for (const Growth& growth : growths) {
    const i64 extent = spec.sizes[growth.index];
    taken /= static_cast<double>(growth.size);
    const double most = std::max(volume / taken, 1.0);
    const i64 size = growth.size == 1 && most < static_cast<double>(growth.unit)
                         ? std::gcd(common_block(spec, growth.index), i64{1} << std::ilogb(most))
                         : std::clamp(even_cut(extent, most, growth.unit), growth.size, extent);
    taken *= static_cast<double>(size);
    if (size < extent) loop.sizes.push_back({growth.index, size});
  }
  std::ranges::sort(loop.sizes, {}, &IndexSize::index);
  return loop;
}

bool fits_tile(const Spec& spec, const RegisterTile& tile, int index) {
  if (!spec.varies(index)) return spec.sizes[index] <= tile.size_of(index);
  const Size extent = spec.extent(index);
  return index == tile.lanes_index && has_fixed_vectors(extent, tile.lanes) &&
         extent.most() <= round_up(tile.size_of(index), tile.lanes);
}

LoopAction register_loop(const Spec& spec, const RegisterTile& tile, IndexSet indices) {
  LoopAction loop;
  bool can_balance = true;
  bool is_uneven = false;
  for (int index = 0; index < spec.index_count(); ++index) {
    const i64 size = tile.size_of(index);
    if (!contains(indices, index) || fits_tile(spec, tile, index)) continue;
    if (spec.varies(index)) {
      const bool is_masked = index == tile.lanes_index;
      loop.sizes.push_back({index, is_masked ? round_up(size, tile.lanes) : size});
      loop.is_ladder = true;
      if (is_masked) loop.masked = {index, tile.lanes};
      can_balance &= !has_blocks(spec, index);
      is_uneven |= !is_masked && size > 2 && size <= most_balanced_size &&
                   size - smallest_balanced(spec.extent(index), size) < most_even_rungs;
      continue;
    }
    loop.sizes.push_back({index, size});
    const i64 remainder = spec.sizes[index] % size;
    can_balance &= !has_blocks(spec, index) && (index != tile.lanes_index || remainder == 0);
    is_uneven |= remainder != 0 && remainder + 1 < size;
  }
  loop.is_balanced = can_balance && is_uneven;
  return loop;
}

int farthest_index(const Spec& spec, IndexSet indices) {
  int farthest = -1;
  for (int index = 0; index < spec.index_count(); ++index) {
    if (!contains(indices, index)) continue;
    if (farthest < 0 || leading_stride(spec, indices, index) > leading_stride(spec, indices, farthest))
      farthest = index;
  }
  return farthest;
}

}  // namespace kirsch::core
