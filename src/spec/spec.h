#pragma once

#include <span>
#include <unordered_set>

#include "spec/operation.h"

namespace kirsch::core {

struct Placement {
  std::uint8_t level = 0;  // Where moves have put it.
  std::uint8_t alignment_bytes = 64;
  // Its tile is in registers, which a loop over it must be unrolled to name. An operand at level 0 may not
  // be: one that is an index, is gathered, or is far too large is read where it is used.
  bool is_held = false;
  bool is_outside = false;  // The whole tile is padding.
  // The order that a move to registers asked for, if it asked for one.
  bool is_reordered = false;
  bool is_column_major = false;
  bool operator==(const Placement&) const = default;
};

// How many positions at each end of a tile's dimension are padding. Where that depends on a run-time size,
// the dimension has guards instead: counters among the operands, which are negative just at the padding of
// one end.
struct Overhang {
  i64 before = 0;
  i64 after = 0;
  int guard_before = -1;
  int guard_after = -1;
  bool operator==(const Overhang&) const = default;
};

// What to compute, and where its operands are. It holds no names and none of a cost model's guesses, so equal
// sub-problems are equal.
struct Spec {
  Shared<Operation> operation;
  Sizes sizes;                // For each index; its typical extent, if that is known only at run time.
  Shape run_time_sizes = {};  // The extents themselves, unless all are fixed.
  SmallVector<Placement, 6> placements;
  SmallVector<Axis, 10> axes;
  SmallVector<Overhang, 4> overhangs;
  int threads = 1;
  // The index that vector registers run along, and their lanes, once a move has named one.
  int lanes_index = -1;
  int lanes = 1;
  // One part of a reduction whose partial results are in the output. Only the first part starts from the
  // identity and only the last applies the epilogue; the parts share one body, and find out when they run.
  bool is_partial = false;
  // The partial results that registers hold for each element of a reduction's output, once they do.
  int accumulators = 0;
  bool starts_sum = false;  // Those hold no term yet.

  bool operator==(const Spec&) const = default;

  [[nodiscard]] const Operand& operand(int number) const { return operation->operands[number]; }
  [[nodiscard]] Size extent(int index) const {
    return run_time_sizes.empty() ? sizes[index] : run_time_sizes[index];
  }
  [[nodiscard]] Shape extents() const { return run_time_sizes.empty() ? Shape(sizes) : run_time_sizes; }
  [[nodiscard]] bool varies(int index) const { return !extent(index).is_fixed(); }
  void set_extent(int index, Size extent);
  [[nodiscard]] int operand_count() const { return operation->operand_count(); }
  [[nodiscard]] int index_count() const { return operation->index_count; }
  [[nodiscard]] bool is_compose() const { return static_cast<bool>(operation->composition); }
  [[nodiscard]] bool has_reduction() const { return operation->formula.reduction.has_value(); }
  [[nodiscard]] bool is_in_registers(int number) const { return placements[number].level == 0; }
  [[nodiscard]] std::span<const Axis> axes_of(int number) const {
    return {axes.data() + operand(number).first_axis, operand(number).accesses.size()};
  }
  [[nodiscard]] Overhang overhang_of(int number, std::size_t dimension) const {
    return operand(number).fill ? overhangs[operand(number).first_overhang + dimension] : Overhang{};
  }
};

// Equal Specs hash alike on every run and machine.
u64 hash_of(const Spec& spec);

struct SpecHash {
  std::size_t operator()(const Spec& spec) const { return hash_of(spec); }
};
using SpecSet = std::unordered_set<Spec, SpecHash>;

// All that a Spec's extents, strides and stages depend on.
SymbolSet symbols_of(const Spec& spec);

// The extents of an operand's tile, padding included: the typical ones, and those at any run.
Sizes shape_of(const Spec& spec, int operand);
Shape extents_of(const Spec& spec, int operand);

// Whether an extent is at every run the same number of vectors, of which only the last may be partly filled.
inline bool has_fixed_vectors(Size extent, i64 lanes) {
  return extent.is_fixed() ||
         (extent.least() >= 1 && (extent.least() - 1) / lanes == (extent.most() - 1) / lanes);
}
// The product of the sizes of `indices`. It may pass 64 bits.
inline double volume_of(const Spec& spec, IndexSet indices = ~IndexSet{0}) {
  double volume = 1;
  for (int index = 0; index < spec.index_count(); ++index) {
    if (contains(indices, index)) volume *= static_cast<double>(spec.sizes[index]);
  }
  return volume;
}
bool overhangs(const Spec& spec, int operand);
// The operands that guard its dimensions.
SmallVector<int, 4> guards_of(const Spec& spec, int operand);
bool has_operand_in_registers(const Spec& spec);
// The indices of the operands that registers hold.
IndexSet held_indices(const Spec& spec);

// How far an operand's address moves, in elements, from index 0 to `position` along `index`.
Size step_along(const Spec& spec, int operand, int index, Size position);
// Whether that is the same at every run.
bool has_fixed_steps(const Spec& spec, int operand, int index);
// A number whose trailing zero bits it has at every run.
i64 step_alignment(const Spec& spec, int operand, int index, i64 position);

// The same step at the typical sizes, for prices and choices.
inline i64 offset_along(const Spec& spec, int operand, int index, i64 position) {
  const Operand& info = spec.operand(operand);
  if (!contains(info.indices, index)) return 0;
  i64 offset = 0;
  const Axis* axis = spec.axes.data() + info.first_axis;
  for (const Access& access : info.accesses)
    offset += (axis++)->typical_offset_of(access.coefficient_of(index) * position);
  return offset;
}
// The size of the blocks that an operand's layout cuts `index` into, or 0.
inline i64 block_along(const Spec& spec, int operand, int index) {
  const Operand& info = spec.operand(operand);
  const Axis* axis = spec.axes.data() + info.first_axis;
  for (const Access& access : info.accesses) {
    if (axis->block != 0 && access.coefficient_of(index) != 0) return axis->block;
    ++axis;
  }
  return 0;
}

// The first index other than `index` along which an operand's tile is contiguous, if `index` is not
// itself; else -1. Vectors along `index` are then best made by transposing rows of that one.
int transposed_index(const Spec& spec, int operand, int index);

// Restricts `index` to `size` positions from `origin`.
void narrow(Spec& spec, int index, i64 origin, Size size);

// Gives an operand's tile an overhang, or marks it as all padding.
void set_overhangs(Spec& spec, int operand, std::span<const Overhang> overhangs);

// The alignment that is left of `alignment_bytes` after a step of `bytes`.
constexpr std::uint8_t alignment_after(int alignment_bytes, i64 bytes) {
  const u64 both = static_cast<u64>(alignment_bytes) | static_cast<u64>(bytes) | 64;
  return static_cast<std::uint8_t>(both & (~both + 1));
}

// The users' names for a Spec's indices and operands. Each is unique in its list.
struct Names {
  std::vector<std::string> indices;
  std::vector<std::string> operands;
};

// An operand of an inner Spec lies `offset` elements past the address of `source`: an operand of the
// outer Spec or, numbered after those, a buffer. A counter may have no source, and starts from `offset`.
struct Binding {
  static constexpr int no_source = -1;
  int source = 0;
  Size offset = 0;
  bool operator==(const Binding&) const = default;
};

}  // namespace kirsch::core
