#include "cpu/space/block_choices.h"

#include <bit>

#include "cpu/cost/core_work.h"
#include "cpu/space/cuts.h"
#include "cpu/space/long_sums.h"
#include "cpu/space/pack_choices.h"
#include "cpu/space/register_tiles.h"

namespace kirsch::core {
namespace {

// The terms in each part of a split, the likeliest first. Vectors that run along the reduction take more.
constexpr std::array usual_split_terms = {512.0, 256.0, 128.0, 1024.0};
constexpr std::array wide_split_terms = {64.0, 192.0, 384.0, 2048.0};
constexpr double dot_split_factor = 4;
// With little reuse, a few rows at a time can be read as runs that the hardware follows. The shortest split
// is less than a line of the other operand, which stays in the first level.
constexpr i64 shortest_split_terms = 8;
constexpr std::array short_split_terms = {16.0, 48.0};
// Memory is taken to be the limit unless the arithmetic takes this many times as long as one pass over it.
constexpr double streaming_intensity = 12;
// A sum that must be split for accuracy also tries nearly the longest part, which leaves room for rounding
// up.
constexpr double longest_split_share = 0.85;

// The shares of a cache that a block of reused inputs, or of the output, may fill.
constexpr std::array usual_l2_shares = {0.43, 0.25};
constexpr std::array wide_l2_shares = {0.7, 0.12};
constexpr double l1_share = 0.5;
constexpr double output_l2_share = 0.3;
// A longer reduction is split before its inputs are blocked, and only a shallow one leaves a useful block
// within the first level. One that is shorter still is not worth splitting under a block of the output.
constexpr double most_blocked_terms = 2048;
constexpr double most_shallow_terms = 96;
constexpr double most_unsplit_terms = 64;
// The register tiles of a transposed operand whose rows are kept going.
constexpr std::array<i64, 2> transposing_block_tiles = {1, 4};

void add_short_splits(const Nest& nest, const Form& form) {
  const IndexSet reduced = nest.operation.reduction_indices;
  if (nest.operation.is_nested() || !contains(nest.families[0] | nest.families.back(), nest.tile.lanes_index))
    return;
  if (nest.rules.has(Rule::ShortSplitsToStream)) {
    const double pass_cycles = nest.bytes / nest.target.line * nest.target.levels[l3_level].line_cost;
    if (nest.bytes <= nest.capacity(l2_level) / 2 ||
        arithmetic_cycles(nest.spec, nest.formula_work, nest.target) >= streaming_intensity * pass_cycles)
      return;
  }
  const int index = std::countr_zero(reduced);
  if (std::has_single_bit(reduced) && nest.reduced_volume() > shortest_split_terms &&
      least_terms(nest) <= shortest_split_terms && !has_blocks(nest.spec, index))
    nest.add_new_loop({.sizes = {{index, shortest_split_terms}}}, form);
  for (const double terms : short_split_terms) nest.add_new_loop(accurate_split(nest, terms), form);
}

// Keeps a few rows of a transposed operand going, so that the hardware follows them.
void add_transposing_blocks(const Nest& nest) {
  const Spec& spec = nest.spec;
  const RegisterTile& tile = nest.tile;
  if (nest.families.empty() || tile.sizes.size() < 2 || nest.bytes < nest.capacity(l2_level) / 2) return;
  for (int number = 0; number < spec.operand_count(); ++number) {
    if (transposed_index(spec, number, tile.lanes_index) < 0) continue;
    const i64 stride = std::abs(offset_along(spec, number, tile.lanes_index, 1));
    for (const i64 tiles : transposing_block_tiles) {
      LoopAction loop;
      for (int index = 0; index < spec.index_count(); ++index) {
        const i64 size = index == tile.lanes_index ? tiles * tile.size_of(index) : tile.size_of(index);
        if (size < spec.sizes[index] && std::abs(offset_along(spec, number, index, 1)) >= stride)
          loop.sizes.push_back({index, size});
      }
      nest.add_new_loop(loop, nest.form.with(Form::Blocked));
    }
    return;
  }
}

void add_family_blocks(const Nest& nest, IndexSet family) {
  const Spec& spec = nest.spec;
  Form form = nest.form.with(Form::Blocked);
  form.waiting = family;
  const auto add_block = [&](double bytes, double share, int level) {
    const double wanted = share * nest.capacity(level);
    if (bytes <= wanted) return;
    const LoopAction loop =
        block_loop(spec, nest.tile, family, volume_of(spec, family) * wanted / bytes, nest.target);
    if (loop.sizes != register_loop(spec, nest.tile, family).sizes) nest.add_new_loop(loop, form);
  };
  double reused_bytes = 0;
  bool is_transposed = false;
  for (int number = 0; number < nest.output(); ++number) {
    if ((spec.operand(number).indices & family) == 0) continue;
    const bool must_pack =
        is_packable(nest, number) && transposed_index(spec, number, nest.tile.lanes_index) >= 0;
    if (nest.is_reused(number, family) || must_pack)
      reused_bytes += converted_bytes(nest, number).value_or(nest.operand_bytes(number));
    is_transposed |= must_pack;
  }
  const bool is_wide = !nest.rules.has(Rule::FewBlocks);
  if (nest.reduced_volume() <= most_blocked_terms) {
    for (const double share : usual_l2_shares) add_block(reused_bytes, share, l2_level);
    if (is_transposed || nest.reduced_volume() <= most_shallow_terms || is_wide)
      add_block(reused_bytes, l1_share, l1_level);
    for (const double share : wide_l2_shares) {
      if (is_wide) add_block(reused_bytes, share, l2_level);
    }
  }
  // A block of the output stays in the cache while the reduction is split.
  if (!nest.form.has(Form::Split) && nest.reduced_volume() > most_unsplit_terms)
    add_block(nest.operand_bytes(nest.output()), output_l2_share, l2_level);
}

}  // namespace

void add_splits(const Nest& nest) {
  if (!nest.spec.has_reduction() || nest.form.has(Form::Split) || nest.form.unused_packs != 0 ||
      !nest.operation.can_hold_partial_results())
    return;
  Form form = nest.form.with(Form::Split);
  form.waiting = 0;
  if (!nest.families.empty() && nest.bytes > nest.capacity(l1_level)) {
    const double factor = nest.operation.is_reduction(nest.tile.lanes_index)
                              ? dot_split_factor
                              : volume_of(nest.spec, nest.operation.outer_indices()) / nest.reduced_volume();
    for (const double terms : usual_split_terms)
      nest.add_new_loop(accurate_split(nest, factor * terms), form);
    add_short_splits(nest, form);
    for (const double terms : wide_split_terms) {
      if (!nest.rules.has(Rule::FewSplits)) nest.add_new_loop(accurate_split(nest, factor * terms), form);
    }
  }
  if (is_sum_too_long(nest))
    nest.add_new_loop(accurate_split(nest, longest_split_share * most_terms(nest)), form);
}

void add_blocks(const Nest& nest) {
  if (nest.form.has(Form::Blocked) || nest.form.unused_packs != 0) return;
  if (!nest.spec.has_reduction()) return add_transposing_blocks(nest);
  for (const IndexSet family : nest.families) add_family_blocks(nest, family);
}

}  // namespace kirsch::core
