#include "cpu/space/nest.h"

#include <algorithm>

#include "cpu/cost/core_work.h"
#include "cpu/space/register_tiles.h"

namespace kirsch::core {
namespace {

// A buffer may come out this much larger than its elements, with its padding.
constexpr double buffer_room = 1.25;
// The next tile must fit the second level beside the present one and the other operands.
constexpr double most_prefetched_share = 0.25;
// Each prefetch takes registers and a test in the inner loop, which a bias of so few lines is not worth.
constexpr double most_unprefetched_lines = 8;
// Arithmetic and a fetch that are more than this many times apart gain little from overlapping.
constexpr double overlap_ratio = 4;
// Arithmetic that takes this many times the fetch surely hides it.
constexpr double sure_hiding = 2;

struct Prefetches {
  u64 possible = 0;
  u64 worthwhile = 0;
  bool is_sure = true;  // That those pay.
};

// The operands whose next tile can be fetched from afar while `loop`'s body runs.
Prefetches prefetches_for(const Nest& nest, const LoopAction& loop) {
  const Spec& spec = nest.spec;
  Spec tile = spec;
  IndexSet cut = 0;
  for (const auto [index, size] : loop.sizes) {
    narrow_to_run(tile, index, 0, {2, size});
    cut |= index_bit(index);
  }
  const bool is_innermost = nest.families.size() == 1 && (nest.families[0] & ~cut) == 0 &&
                            !nest.operation.is_reduction(loop.sizes[0].index);
  const double compute = arithmetic_cycles(tile, nest.formula_work, nest.target);
  Prefetches prefetches;
  double fetch = 0;
  for (int number = 0; number < std::min(spec.operand_count(), 64); ++number) {
    const Operand& operand = spec.operand(number);
    const int level = nest.state.residences[number].level;
    if (level < l3_level || !contains(operand.indices, loop.sizes.back().index)) continue;
    const Footprint footprint = footprint_of(tile, number, nest.target.line);
    const double cycles = footprint.lines * nest.target.levels[level].line_cost;
    if (!footprint.is_prefetchable() ||
        footprint.lines * nest.target.line > most_prefetched_share * nest.capacity(l2_level))
      continue;
    if (!operand.is_in_term && !operand.is_output() && footprint.lines <= most_unprefetched_lines) continue;
    // A long register tile fetches its own output.
    if (operand.is_output() && !(is_innermost && compute < overlap_ratio * cycles)) continue;
    prefetches.possible |= u64{1} << number;
    // The hardware follows a few plain runs.
    if (spec.has_reduction() ? compute < cycles / overlap_ratio : footprint.runs == 1) continue;
    prefetches.worthwhile |= u64{1} << number;
    fetch += cycles;
  }
  prefetches.is_sure = compute > sure_hiding * fetch || !spec.has_reduction();
  return prefetches;
}

}  // namespace

Nest::Nest(const State& state, const FormulaWork& formula_work, const Target& target, Rules rules,
           std::vector<Choice>& choices)
    : state(state),
      spec(state.spec),
      operation(*spec.operation),
      form(state.form),
      tile(form.tile),
      formula_work(formula_work),
      target(target),
      rules(rules),
      choices(choices),
      first_choice(choices.size()) {
  SmallVector<u64, 4> readers;
  for (int index = 0; index < spec.index_count(); ++index) {
    if (operation.is_reduction(index) || fits_tile(spec, tile, index)) continue;
    const u64 signature = spec.has_reduction() ? readers_of(spec, index) : 0;
    const std::size_t family = std::ranges::find(readers, signature) - readers.begin();
    if (family == readers.size()) {
      readers.push_back(signature);
      families.push_back(0);
    }
    families[family] |= index_bit(index);
  }
  for (int number = 0; number < spec.operand_count(); ++number) {
    footprints.push_back(footprint_of(spec, number, target.line));
    bytes += operand_bytes(number);
  }
}

bool Nest::is_reused(int number, IndexSet except) const {
  return std::ranges::any_of(
      families, [&](IndexSet family) { return (family & (spec.operand(number).indices | except)) == 0; });
}

int Nest::level_with_room(int operand, double buffer_bytes) const {
  int level = level_holding(target, buffer_bytes);
  while (level < memory_level && static_cast<double>(state.limits.at(level)) < buffer_room * buffer_bytes)
    ++level;
  return std::min<int>(level, spec.placements[operand].level);
}

void Nest::add_loop(LoopAction loop, Form after) const {
  after.unused_packs = 0;
  const Prefetches prefetches = prefetches_for(*this, loop);
  const auto add_with = [&](u64 prefetched) {
    loop.prefetched = prefetched;
    add(loop, after);
  };
  const bool is_by_rule = rules.has(Rule::PrefetchIfHidden);
  add_with(prefetches.worthwhile);
  // An output that is not fetched can be streamed.
  u64 far_outputs = 0;
  for (int number = output(); number < std::min(spec.operand_count(), 64); ++number)
    far_outputs |= state.residences[number].level == memory_level ? u64{1} << number : 0;
  if ((prefetches.worthwhile & far_outputs) != 0) add_with(prefetches.worthwhile & ~far_outputs);
  if ((prefetches.worthwhile & ~far_outputs) != 0 && !(is_by_rule && prefetches.is_sure)) add_with(0);
  if (!is_by_rule && prefetches.possible != prefetches.worthwhile) add_with(prefetches.possible);
}

void Nest::add_new_loop(const LoopAction& loop, const Form& after) const {
  const bool is_known =
      std::ranges::any_of(std::span(choices).subspan(first_choice), [&](const Choice& choice) {
        const auto* other = std::get_if<LoopAction>(&choice.action);
        return other != nullptr && other->sizes == loop.sizes;
      });
  if (!loop.sizes.empty() && !is_known) add_loop(loop, after);
}

}  // namespace kirsch::core
