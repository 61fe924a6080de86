#include "cpu/space/pack_choices.h"

#include <bit>

#include "cpu/space/long_sums.h"
#include "cpu/space/register_tiles.h"
#include "impl/buffer_layout.h"
#include "impl/legality.h"
#include "spec/conversion.h"

namespace kirsch::core {
namespace {

// A strided operand is worth packing even past the second level; any other must stay within it.
constexpr double most_strided_pack_bytes = 4 << 20;
// What threads pack together is a whole operand, and this bounds the scratch that it takes.
constexpr double most_shared_pack_bytes = 128 << 20;
constexpr double most_pack_share = 0.8;
constexpr double most_output_buffer_share = 0.25;
// The operands of a term that has more are packed in order, or the search would try every subset of them.
constexpr int most_packed_in_any_order = 4;
// A packed constant keeps all of its padding, which may be any size.
constexpr double least_inside_share = 1.0 / 16;
// Rows that are a multiple of this apart crowd the first level, once they pass this share of its ways.
constexpr i64 crowding_stride_bytes = 1024;
constexpr double crowding_share = 0.6;

bool is_mostly_padding(const Spec& spec, int number) {
  if (!overhangs(spec, number)) return false;
  const Sizes shape = shape_of(spec, number);
  double inside_share = 1;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    const Overhang overhang = spec.overhang_of(number, d);
    inside_share *=
        1 - (static_cast<double>(overhang.before + overhang.after) / static_cast<double>(shape[d]));
  }
  return spec.placements[number].is_outside || inside_share < least_inside_share;
}

// Panels as wide as the register tile, along its vectors or else along rows that are contiguous already.
LayoutChoice packed_layout(const Spec& spec, const RegisterTile& tile, int number) {
  LayoutChoice layout{LayoutChoice::Kind::Panels};
  for (const auto [index, size] : tile.sizes) {
    const bool is_wanted =
        index == tile.lanes_index ||
        (!contains(spec.operand(number).indices, tile.lanes_index) && is_unit_stride(spec, number, index));
    if (!is_wanted || plain_dimension_of(spec.operand(number), index) < 0) continue;
    const i64 longest = spec.varies(index) ? std::min(size, spec.extent(index).most()) : spec.sizes[index];
    const i64 extent = index == tile.lanes_index ? round_up(longest, tile.lanes) : longest;
    layout.panels = {{index, std::min(size, extent)}};
  }
  return layout;
}

// Whether the register tile already reads an operand as well as it would a packed one.
bool is_well_laid(const Nest& nest, int number) {
  const Spec& spec = nest.spec;
  const int lanes_index = nest.tile.lanes_index;
  const int line = nest.target.line;
  if (overhangs(spec, number)) return false;
  Spec slice = spec;
  for (int index = 0; index < spec.index_count(); ++index) {
    if (!nest.operation.is_reduction(index) && spec.sizes[index] > nest.tile.size_of(index))
      narrow_to_run(slice, index, 0, {2, nest.tile.size_of(index)});
  }
  const Footprint tile = footprint_of(slice, number, line);
  if (!contains(spec.operand(number).indices, lanes_index)) {
    const bool is_crowded = tile.run_stride_bytes % crowding_stride_bytes == 0 &&
                            tile.runs > crowding_share * nest.target.levels[l1_level].ways;
    return tile.runs == 1 || (tile.run_bytes >= line && !is_crowded);
  }
  const i64 row_bytes = spec.extent(lanes_index).divisor() * bytes_of(spec.operand(number).type);
  const bool is_aligned = spec.placements[number].alignment_bytes >= line && row_bytes % line == 0;
  return is_unit_stride(spec, number, lanes_index) && is_aligned &&
         (tile.runs == 1 || nest.operation.is_reduction(lanes_index));
}

u64 constants_of(const Spec& spec) {
  u64 constants = 0;
  for (int number = 0; number < std::min(spec.operand_count(), 64); ++number)
    constants |= spec.operand(number).role == Role::Constant ? u64{1} << number : 0;
  return constants;
}

}  // namespace

bool is_packable(const Nest& nest, int number) {
  const Operand& operand = nest.spec.operand(number);
  if (operand.role == Role::Constant && is_mostly_padding(nest.spec, number)) return false;
  return nest.spec.has_reduction() && number < 64 && operand.has_traffic() && !operand.is_gathered &&
         !operand.is_packed && !contains(nest.form.packed, number) && !nest.form.has(Form::Helper) &&
         (operand.indices & nest.operation.reduction_indices) != 0;
}

bool add_constant_pack(const Nest& nest) {
  const Spec& spec = nest.spec;
  for (int number = 0; number < nest.output(); ++number) {
    if (spec.operand(number).role != Role::Constant || !is_packable(nest, number) ||
        is_well_laid(nest, number))
      continue;
    const MoveAction move{number, spec.placements[number].level, packed_layout(spec, nest.tile, number)};
    if (obstacle_to(spec, move, nest.target)) continue;
    Form form = nest.form;
    form.packed |= u64{1} << number;
    nest.add(move, form);
    return true;
  }
  return false;
}

void add_shared_packs(const Nest& nest) {
  const Spec& spec = nest.spec;
  for (int number = std::bit_width(nest.form.packed & ~constants_of(spec)); number < nest.output();
       ++number) {
    if (!is_packable(nest, number) || !nest.is_reused(number) || is_well_laid(nest, number) ||
        spec.operand(number).role == Role::Constant || !spec.run_time_sizes.empty() ||
        converted_bytes(nest, number) || nest.operand_bytes(number) > most_shared_pack_bytes)
      continue;
    Form form = nest.form;
    form.packed |= u64{1} << number;
    const int level = std::max(nest.level_with_room(number, nest.operand_bytes(number)), l3_level);
    nest.add(MoveAction{number, level, packed_layout(spec, nest.tile, number)}, form);
  }
}

std::optional<double> converted_bytes(const Nest& nest, int number) {
  const Spec& spec = nest.spec;
  const Conversion* conversion = conversion_of(nest.operation, number);
  if (conversion == nullptr || number >= 64 || nest.form.has(Form::Helper) || !nest.is_reused(number))
    return std::nullopt;
  // A factor that took the term's widest values out of it would change the register tile's lanes.
  const int factor_bytes = bytes_of(nest.operation.formula.nodes[conversion->node].type);
  if (bytes_of(spec.operand(number).type) >= 4 && factor_bytes != nest.operation.term_lane_bytes)
    return std::nullopt;
  const double elements = conversion->is_lone ? static_cast<double>(typical_count(extents_of(spec, number)))
                                              : volume_of(spec, conversion->indices);
  return elements * factor_bytes;
}

void add_packs(const Nest& nest) {
  const Spec& spec = nest.spec;
  if (is_sum_too_long(nest)) return;
  for (int number = std::bit_width(nest.form.unused_packs); number < nest.output(); ++number) {
    const std::optional<double> bytes = converted_bytes(nest, number);
    if (!bytes || *bytes > most_pack_share * nest.capacity(l2_level) ||
        !nest.is_reused(number, nest.form.waiting))
      continue;
    Form form = nest.form;
    form.unused_packs |= u64{1} << number;
    nest.add(MoveAction{number, nest.level_with_room(number, *bytes), packed_layout(spec, nest.tile, number),
                        true},
             form);
  }
  for (int number = std::bit_width(nest.form.unused_packs); number < nest.output(); ++number) {
    if (!is_packable(nest, number) ||
        (bytes_of(spec.operand(number).type) < 4 && converted_bytes(nest, number) &&
         nest.rules.has(Rule::PackIfBadlyLaid)))
      continue;
    const bool is_strided = contains(spec.operand(number).indices, nest.tile.lanes_index) &&
                            !is_unit_stride(spec, number, nest.tile.lanes_index);
    const bool pays_without_reuse = is_strided || overhangs(spec, number);
    if (!pays_without_reuse && !nest.is_reused(number, nest.form.waiting)) continue;
    double bytes = bytes_of(spec.operand(number).type);
    for (const i64 extent : shape_of(spec, number)) bytes *= static_cast<double>(extent);
    if (bytes > (is_strided ? most_strided_pack_bytes : most_pack_share * nest.capacity(l2_level))) continue;
    const bool may_be_left =
        nest.rules.has(Rule::PackIfBadlyLaid) || spec.operand(number).role == Role::Constant;
    if (may_be_left && is_well_laid(nest, number)) continue;
    Form form = nest.form;
    form.packed |= u64{1} << number;
    if (pays_without_reuse) {
      form.waiting = 0;
    } else {
      form.unused_packs |= u64{1} << number;
    }
    nest.add(MoveAction{number, nest.level_with_room(number, bytes), packed_layout(spec, nest.tile, number)},
             form);
    if (std::ranges::count_if(nest.operation.operands, &Operand::is_in_term) > most_packed_in_any_order)
      return;
  }
}

void add_output_buffer(const Nest& nest) {
  const Spec& spec = nest.spec;
  const int output = nest.output();
  const int line = nest.target.line;
  if (spec.has_reduction() || nest.form.has(Form::Helper) || output + 1 != spec.operand_count() ||
      nest.tile.lanes_index < 0 || spec.index_count() == 1)
    return;
  const bool is_one_far_run = nest.state.residences[output].level == memory_level &&
                              spec.placements[output].alignment_bytes >= line &&
                              nest.footprints[output].runs == 1;
  const bool has_ragged_rows =
      spec.extent(nest.tile.lanes_index).divisor() * bytes_of(spec.operand(output).type) % line != 0;
  if (is_one_far_run && has_ragged_rows &&
      nest.operand_bytes(output) <= most_output_buffer_share * nest.capacity(l2_level))
    nest.add(MoveAction{output, nest.level_with_room(output, nest.operand_bytes(output))}, nest.form);
}

}  // namespace kirsch::core
