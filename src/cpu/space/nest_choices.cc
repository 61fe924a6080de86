#include "cpu/space/nest_choices.h"

#include <bit>

#include "cpu/space/block_choices.h"
#include "cpu/space/cuts.h"
#include "cpu/space/long_sums.h"
#include "cpu/space/pack_choices.h"
#include "cpu/space/register_choices.h"
#include "cpu/space/register_tiles.h"
#include "cpu/space/thread_choices.h"

namespace kirsch::core {
namespace {

// The orders of more families than this are too many to search.
constexpr std::size_t most_ordered_families = 3;
constexpr i64 most_outer_ladder_tiles = 2;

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

void add_nest_choices(const State& state, const FormulaWork& formula_work, const Target& target, Rules rules,
                      std::vector<Choice>& choices) {
  const Nest nest(state, formula_work, target, rules, choices);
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
