#include "cpu/space/nest_choices.h"

#include <bit>

#include "cpu/cost/bound.h"
#include "cpu/space/block_choices.h"
#include "cpu/space/cuts.h"
#include "cpu/space/long_sums.h"
#include "cpu/space/pack_choices.h"
#include "cpu/space/register_choices.h"
#include "cpu/space/register_tiles.h"

namespace kirsch::core {
namespace {

// In forks: the least work that may be shared among threads, and the most that may be left to one.
constexpr double least_shared_forks = 0.5;
constexpr double most_serial_forks = 20;
// Cuts among threads that are tried: the most even one of each family.
constexpr std::size_t most_parallel_cuts = 4;
// Threads share a reduction only if their partial results are this small a share of all that they touch, and
// each fits this share of the second level.
constexpr double most_partial_share = 1.0 / 8;
constexpr double partial_l2_share = 0.5;
// The orders of more families than this are too many to search.
constexpr std::size_t most_ordered_families = 3;
constexpr i64 most_outer_ladder_tiles = 2;

void add_parallel_loops(const Nest& nest) {
  const Spec& spec = nest.spec;
  SmallVector<u64, most_parallel_cuts> tried;
  for (LoopAction& loop : parallel_loops(spec, nest.tile, ~nest.operation.reduction_indices, nest.target)) {
    const int index = loop.sizes[0].index;
    // Only counters may read the components of a tuple, or the index beside them.
    const u64 readers = readers_of(spec, index);
    const u64 family = spec.has_reduction() ? mix_hash(readers, loop.sizes.size() > 1 ? loop.sizes[0].size
                                                                : readers == 0        ? -index
                                                                                      : 0)
                                            : 0;
    if (tried.size() == most_parallel_cuts || std::ranges::count(tried, family) != 0) continue;
    tried.push_back(family);
    nest.add(std::move(loop), nest.form);
  }
  const double output_bytes = nest.operand_bytes(nest.output());
  if (nest.form.has(Form::Helper) || output_bytes * spec.threads >= most_partial_share * nest.bytes ||
      output_bytes >= partial_l2_share * nest.capacity(l2_level))
    return;
  const std::vector<LoopAction> splits =
      parallel_loops(spec, nest.tile, nest.operation.outer_indices(), nest.target);
  if (!splits.empty()) nest.add(splits[0], nest.form);
}

// The threads get their shares, or are left unused. Returns false if that is already settled.
bool add_threads(const Nest& nest) {
  const Spec& spec = nest.spec;
  const Target& target = nest.target;
  if (spec.threads == 1 || nest.form.has(Form::Serial)) return false;
  const double least_cycles =
      least_with_traffic(spec, nest.state.residences, arithmetic_cycles(spec, nest.profile, target), target) +
      (nest.bytes / target.line);
  const bool is_by_rule = nest.rules.has(Rule::ForkByWork);
  if (!is_by_rule || least_cycles > least_shared_forks * target.core.fork_cycles) add_parallel_loops(nest);
  if (!is_by_rule || !nest.has_choice() || least_cycles <= most_serial_forks * target.core.fork_cycles) {
    add_nest_choices({spec, nest.state.residences, nest.state.limits, nest.form.with(Form::Serial)},
                     nest.profile, target, nest.rules, nest.choices);
  }
  return true;
}

// Indices that every input has bring no reuse, and go outermost. Returns whether there were any.
bool add_batch_loop(const Nest& nest) {
  const Spec& spec = nest.spec;
  if (nest.families.size() < 2) return false;
  for (const IndexSet family : nest.families) {
    bool is_batch = true;
    for (int number = 0; number < spec.operand_count(); ++number) {
      const Operand& operand = spec.operand(number);
      if (operand.is_in_term && operand.has_traffic()) is_batch &= (operand.indices & family) != 0;
      for (IndexSet rest = family; rest != 0; rest &= rest - 1)
        is_batch &= !is_unit_stride(spec, number, std::countr_zero(rest));
    }
    if (!is_batch && nest.families.size() <= most_ordered_families) continue;
    nest.add_loop(register_loop(spec, nest.tile, family), nest.form);
    return true;
  }
  return false;
}

// The loop over one family's register tiles. It must reuse what was just packed, and not follow its own
// block.
void add_register_loop(const Nest& nest, IndexSet family) {
  const Spec& spec = nest.spec;
  if ((family & nest.form.waiting) != 0) return;
  for (u64 rest = nest.form.unused_packs; rest != 0; rest &= rest - 1) {
    if ((spec.operand(std::countr_zero(rest)).indices & family) != 0) return;
  }
  Form form = nest.form;
  form.waiting = 0;
  nest.add_loop(register_loop(spec, nest.tile, family), form);
  // Short rows of a run-time length find their rung of the ladder once, if its loop is the outer one.
  const int lanes_index = nest.tile.lanes_index;
  if (contains(family, lanes_index) && !std::has_single_bit(family) && spec.varies(lanes_index) &&
      spec.sizes[lanes_index] <= most_outer_ladder_tiles * nest.tile.size_of(lanes_index))
    nest.add_new_loop(register_loop(spec, nest.tile, index_bit(lanes_index)), form);
  // Loops nest in the output's order. A larger input may want another index outermost.
  const IndexSet farthest = index_bit(farthest_index(spec, family));
  if ((family & (farthest - 1)) != 0 && nest.bytes > nest.capacity(l2_level))
    nest.add_loop(register_loop(spec, nest.tile, farthest), form);
}

}  // namespace

void add_nest_choices(const State& state, const Profile& profile, const Target& target, Rules rules,
                      std::vector<Choice>& choices) {
  const Nest nest(state, profile, target, rules, choices);
  if (add_constant_pack(nest) || add_threads(nest) || add_staging(nest) || add_batch_loop(nest)) return;
  if (nest.families.empty() && !is_sum_too_long(nest))
    return add_register_choices(state, target, rules, choices);
  // The likeliest come first, so that they bound the rest.
  add_splits(nest);
  add_blocks(nest);
  add_packs(nest);
  add_output_buffer(nest);
  for (const IndexSet family : nest.families) {
    if (nest.families.size() > 1 || !is_sum_too_long(nest)) add_register_loop(nest, family);
  }
}

}  // namespace kirsch::core
