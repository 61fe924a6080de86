#include "cpu/space/long_sums.h"

#include "cpu/space/cuts.h"
#include "impl/legality.h"

namespace kirsch::core {
namespace {

// The parts that one level of a long sum adds up.
constexpr double most_parts = 1024;
// A split that came out too long shrinks by this factor, until it is this share of the shortest allowed.
constexpr double split_shrinking = 0.8;
constexpr double least_split_share = 0.6;
// The buffer of partial results takes at most this share of the second level. A larger output is first cut to
// blocks of one element for each of its lines.
constexpr double most_staged_share = 0.25;
constexpr double staged_block_share = 1.0 / 64;

// Only the outermost sum is ever cut.
double outer_volume(const Nest& nest) { return volume_of(nest.spec, nest.operation.outer_indices()); }

// A sum is cut for its longest case. One that has no bound gets one level of parts.
Spec at_longest(Spec spec) {
  for (int index = 0; index < std::ssize(spec.run_time_sizes); ++index) {
    const i64 unbounded =
        std::max(spec.sizes[index], 4 * static_cast<i64>(most_additions * max_leaf_vectors));
    const i64 most = spec.extent(index).most();
    if (spec.operation->is_reduction(index) && spec.varies(index))
      spec.sizes[index] = std::max<i64>(most > no_bound / 2 ? unbounded : most, 2);
  }
  return spec;
}

double additions_in_tile(const Nest& nest, const LoopAction& loop) {
  Spec part = at_longest(nest.spec);
  for (const auto [index, size] : loop.sizes) part.sizes[index] = size;
  const int lanes_index = nest.tile.lanes_index;
  if (nest.operation.is_reduction(lanes_index))
    part.sizes[lanes_index] =
        ceil_div(part.sizes[lanes_index], i64{nest.tile.lanes} * nest.tile.accumulators);
  return volume_of(part, nest.operation.outer_indices());
}

}  // namespace

double longest_sum(const Spec& spec) {
  const IndexSet reduced = spec.operation->outer_indices();
  return spec.run_time_sizes.empty() ? volume_of(spec, reduced) : volume_of(at_longest(spec), reduced);
}

double most_terms(const Nest& nest) {
  const Operation& operation = nest.operation;
  if (!nest.spec.has_reduction() || operation.formula.reduction->combine != Op::Add ||
      !is_float(operation.accumulator_type()))
    return infinite_cost;
  if (!operation.is_reduction(nest.tile.lanes_index)) return most_additions;
  const i64 length = nest.spec.varies(nest.tile.lanes_index)
                         ? at_longest(nest.spec).sizes[nest.tile.lanes_index]
                         : nest.spec.sizes[nest.tile.lanes_index];
  return most_additions * static_cast<double>(length) /
         static_cast<double>(ceil_div(length, i64{nest.tile.lanes} * nest.tile.accumulators));
}

bool is_sum_too_long(const Nest& nest) {
  return !nest.form.has(Form::Split) && longest_sum(nest.spec) > most_terms(nest);
}

LoopAction accurate_split(const Nest& nest, double terms) {
  const double least = least_terms(nest);
  if (terms < least || terms > most_terms(nest)) return {};
  // A block is rounded to whole lines and rows, and may fill its vectors less well than the whole does.
  const Spec cut_spec = is_sum_too_long(nest) ? at_longest(nest.spec) : nest.spec;
  const auto cut = [&] {
    return block_loop(cut_spec, nest.tile, nest.operation.outer_indices(), terms, nest.target);
  };
  LoopAction loop = cut();
  while (most_terms(nest) < infinite_cost && additions_in_tile(nest, loop) > most_additions &&
         (terms *= split_shrinking) >= least_split_share * least)
    loop = cut();
  return loop;
}

double least_terms(const Nest& nest) { return outer_volume(nest) / most_additions * 2; }

bool add_staging(const Nest& nest) {
  const Spec& spec = nest.spec;
  const IndexSet reduced = nest.operation.outer_indices();
  const IndexSet parallel = ~nest.operation.reduction_indices;
  const bool needs_levels = !nest.form.has(Form::Split) && outer_volume(nest) > most_terms(nest) * most_parts;
  const bool needs_buffer =
      nest.form.has(Form::Staged) || (is_sum_too_long(nest) && !nest.operation.can_hold_partial_results());
  if (!needs_levels && !needs_buffer) return false;
  const double bytes = volume_of(spec, parallel) * bytes_of(nest.operation.accumulator_type());
  if (!nest.families.empty() && bytes > most_staged_share * nest.capacity(l2_level)) {
    const LoopAction block =
        block_loop(spec, nest.tile, parallel, staged_block_share * nest.capacity(l2_level), nest.target);
    nest.add(block.sizes.empty() ? register_loop(spec, nest.tile, nest.families[0]) : block, nest.form);
  } else if (needs_buffer) {
    Form form = nest.form;
    form.flags &= ~Form::Staged;
    nest.add(MoveAction{nest.output(), nest.level_with_room(nest.output(), 2 * bytes)}, form);
  } else {
    const double volume = std::max(outer_volume(nest) / most_parts, most_terms(nest) * most_parts / 4);
    nest.add(block_loop(spec, nest.tile, reduced, volume, nest.target), nest.form.with(Form::Staged));
  }
  return true;
}

}  // namespace kirsch::core
