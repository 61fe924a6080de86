#include "spec/spec.h"

#include <bit>

namespace kirsch::core {
namespace {

// Mixes two words with one wide multiply: the search hashes every Spec that it meets.
u64 mix_pair(u64 hash, u64 a, u64 b) {
  const auto product = static_cast<__uint128_t>(hash ^ a ^ 0xa0761d6478bd642fU) * (b ^ 0xe7037ed1a0b428dbU);
  return static_cast<u64>(product) ^ static_cast<u64>(product >> 64);
}

void narrow_overhangs(Spec& spec, int number, int index, i64 origin, i64 dropped_after) {
  const Operand& operand = spec.operand(number);
  SmallVector<Overhang, 6> narrowed;
  for (std::size_t d = 0; d < operand.accesses.size(); ++d) {
    const i64 coefficient = operand.accesses[d].coefficient_of(index);
    const i64 low = coefficient < 0 ? -coefficient * dropped_after : coefficient * origin;
    const i64 high = coefficient < 0 ? -coefficient * origin : coefficient * dropped_after;
    Overhang overhang = spec.overhang_of(number, d);
    overhang.before = std::max<i64>(overhang.before - low, 0);
    overhang.after = std::max<i64>(overhang.after - high, 0);
    narrowed.push_back(overhang);
  }
  set_overhangs(spec, number, {narrowed.data(), narrowed.size()});
}

}  // namespace

u64 hash_of(const Spec& spec) {
  u64 hash = mix_pair(spec.operation->hash, (u64{2} * spec.threads) + (spec.is_partial ? 1 : 0),
                      (u64{1} * spec.accumulators << 32) + (spec.starts_sum ? 1 << 24 : 0) +
                          (u64{256} * spec.lanes) + spec.lanes_index);
  for (const i64 size : spec.sizes) hash = mix_hash(hash, size);
  for (const Size size : spec.run_time_sizes) hash = mix_hash(hash, size.hash());
  for (const Placement& place : spec.placements) {
    hash = mix_hash(hash, place.level | place.alignment_bytes << 8 | (place.is_held ? 1 << 16 : 0) |
                              (place.is_outside ? 1 << 17 : 0) | (place.is_reordered ? 1 << 18 : 0) |
                              (place.is_column_major ? 1 << 19 : 0));
  }
  for (const Axis& axis : spec.axes) {
    hash = axis.block == 0
               ? mix_hash(hash, axis.stride.hash())
               : mix_pair(mix_hash(hash, axis.stride.hash()), axis.block, axis.block_stride.hash());
  }
  for (const Overhang& overhang : spec.overhangs) {
    hash = mix_pair(hash, overhang.before, overhang.after);
    if (overhang.guard_before >= 0 || overhang.guard_after >= 0)
      hash = mix_pair(hash, overhang.guard_before, overhang.guard_after);
  }
  return hash;
}

void Spec::set_extent(int index, Size extent) {
  if (!extent.is_fixed()) run_time_sizes = extents();
  sizes[index] = typical_extent(extent);
  if (run_time_sizes.empty()) return;
  run_time_sizes[index] = extent;
  if (symbols_of(run_time_sizes) == 0) run_time_sizes.clear();
}

SymbolSet symbols_of(const Spec& spec) {
  SymbolSet symbols = spec.operation->symbols | symbols_of(spec.run_time_sizes);
  for (const Axis& axis : spec.axes) symbols |= axis.stride.symbols() | axis.block_stride.symbols();
  return symbols;
}

Shape extents_of(const Spec& spec, int operand) {
  const Shape extents = spec.extents();
  Shape shape;
  for (const Access& access : spec.operand(operand).accesses) {
    Size extent = ends_of(access, extents).extent();
    for (const Term& term : access.terms) {
      if (!access.is_plain() || extents[term.index] == 0) extent *= minimum(extents[term.index], 1);
    }
    shape.push_back(extent);
  }
  return shape;
}

SmallVector<int, 4> guards_of(const Spec& spec, int operand) {
  SmallVector<int, 4> guards;
  for (std::size_t d = 0; spec.operand(operand).fill && d < spec.operand(operand).accesses.size(); ++d) {
    const Overhang overhang = spec.overhang_of(operand, d);
    for (const int guard : {overhang.guard_before, overhang.guard_after}) {
      if (guard >= 0) guards.push_back(guard);
    }
  }
  return guards;
}

Size step_along(const Spec& spec, int operand, int index, Size position) {
  if (position.is_fixed() && has_fixed_steps(spec, operand, index))
    return offset_along(spec, operand, index, position.fixed());
  Size step = 0;
  const Axis* axis = spec.axes_of(operand).data();
  for (const Access& access : spec.operand(operand).accesses)
    step += (axis++)->offset_of(position * access.coefficient_of(index));
  return step;
}

bool has_fixed_steps(const Spec& spec, int operand, int index) {
  const Axis* axis = spec.axes_of(operand).data();
  for (const Access& access : spec.operand(operand).accesses) {
    if (!(axis->stride.is_fixed() && axis->block_stride.is_fixed()) && access.coefficient_of(index) != 0)
      return false;
    ++axis;
  }
  return true;
}

i64 step_alignment(const Spec& spec, int operand, int index, i64 position) {
  i64 fixed = 0;
  i64 varying = 0;
  const Axis* axis = spec.axes_of(operand).data();
  for (const Access& access : spec.operand(operand).accesses) {
    const i64 moved = access.coefficient_of(index) * position;
    if (axis->stride.is_fixed() && axis->block_stride.is_fixed()) {
      fixed += axis->typical_offset_of(moved);
    } else if (axis->block == 0) {
      varying |= moved * axis->stride.divisor();
    } else {
      varying |= (moved / axis->block * axis->block_stride.divisor()) |
                 (moved % axis->block * axis->stride.divisor());
    }
    ++axis;
  }
  return fixed | varying;
}

Sizes shape_of(const Spec& spec, int operand) {
  Sizes shape;
  for (const Access& access : spec.operand(operand).accesses) {
    const bool is_empty =
        std::ranges::any_of(access.terms, [&](Term term) { return spec.sizes[term.index] == 0; });
    shape.push_back(is_empty ? 0 : span_of(access, spec.sizes).extent());
  }
  return shape;
}

bool overhangs(const Spec& spec, int operand) {
  if (!spec.operand(operand).fill) return false;
  for (std::size_t d = 0; d < spec.operand(operand).accesses.size(); ++d) {
    if (spec.overhang_of(operand, d) != Overhang{}) return true;
  }
  return spec.placements[operand].is_outside;
}

bool has_operand_in_registers(const Spec& spec) {
  return std::ranges::any_of(spec.placements, [](const Placement& place) { return place.level == 0; });
}

IndexSet held_indices(const Spec& spec) {
  IndexSet indices = 0;
  for (int number = 0; number < spec.operand_count(); ++number) {
    if (spec.placements[number].is_held) indices |= spec.operand(number).indices;
  }
  return indices;
}

int transposed_index(const Spec& spec, int operand, int index) {
  const Operand& info = spec.operand(operand);
  if (!contains(info.indices, index) || info.role == Role::Counter || info.is_gathered ||
      (offset_along(spec, operand, index, 1) == 1 && has_fixed_steps(spec, operand, index)) ||
      overhangs(spec, operand)) {
    return -1;
  }
  for (IndexSet rest = info.indices & ~index_bit(index); rest != 0; rest &= rest - 1) {
    const int other = std::countr_zero(rest);
    if (spec.sizes[other] > 1 && offset_along(spec, operand, other, 1) == 1 &&
        block_along(spec, operand, other) == 0 && has_fixed_steps(spec, operand, other)) {
      return other;
    }
  }
  return -1;
}

void set_overhangs(Spec& spec, int operand, std::span<const Overhang> overhangs) {
  const Operand& info = spec.operand(operand);
  bool& is_outside = spec.placements[operand].is_outside;
  for (std::size_t d = 0; d < overhangs.size(); ++d) {
    is_outside |= overhangs[d].before + overhangs[d].after >= span_of(info.accesses[d], spec.sizes).extent();
  }
  for (std::size_t d = 0; d < overhangs.size(); ++d) {
    spec.overhangs[info.first_overhang + d] = is_outside ? Overhang{} : overhangs[d];
  }
}

void narrow(Spec& spec, int index, i64 origin, Size size) {
  // Along an index that varies, all padding is guarded.
  const bool has_overhangs = !spec.varies(index);
  const i64 dropped_after = spec.sizes[index] - origin - size.typical();
  spec.set_extent(index, size);
  for (int number = 0; number < spec.operand_count(); ++number) {
    const Operand& operand = spec.operand(number);
    if (!contains(operand.indices, index)) continue;
    Placement& place = spec.placements[number];
    if (origin != 0)
      place.alignment_bytes = alignment_after(
          place.alignment_bytes, step_alignment(spec, number, index, origin) * bytes_of(operand.type));
    Axis* axis = spec.axes.data() + operand.first_axis;
    for (const Access& access : operand.accesses) {
      if (axis->block != 0 && access.coefficient_of(index) != 0 && size.most() <= axis->block)
        *axis = {.stride = axis->stride};
      ++axis;
    }
    if (operand.fill && has_overhangs) narrow_overhangs(spec, number, index, origin, dropped_after);
  }
}

}  // namespace kirsch::core
