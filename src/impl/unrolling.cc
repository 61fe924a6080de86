#include "impl/unrolling.h"

#include <cmath>

#include "impl/expand.h"
#include "impl/run_time_cuts.h"

namespace kirsch::core {
namespace {

// A register tile's inner loop is unrolled to about this many statements, which hides the loop's own
// instructions and still fits a core's cache of decoded ones. It is unrolled wholly if that makes few more.
constexpr double unrolled_statements = 180;
constexpr double wholly_unrolled_statements = 280;
constexpr i64 most_unrolled_tiles = 8;
constexpr i64 most_wholly_unrolled_tiles = 32;
// In a longer loop, clearing the accumulators takes too small a share to be worth more code.
constexpr i64 most_peeled_tiles = 256;

// The statements of a reducing tile, if it were all straight-line code.
double statements_in(const Spec& tile) {
  double statements = vector_count(tile, ~IndexSet{0}) * tile.operation->plan().operations;
  for (int number = 0; number < tile.operation->input_count; ++number) {
    if (tile.operand(number).is_in_term && !tile.placements[number].is_held)
      statements += distinct_vector_count(tile, number);
  }
  return statements;
}

// A first tile that runs before the loop sets the accumulators, and spares clearing them. On Zen 3 that saves
// some twenty cycles for each register tile.
bool is_worth_peeling(const Spec& tile, int index, i64 count) {
  return tile.starts_sum && tile.accumulators == 1 && !tile.operation->is_nested() &&
         tile.operation->is_reduction(index) && count <= most_peeled_tiles &&
         volume_of(tile, tile.operation->reduction_indices & ~index_bit(index)) <= most_unrolled_tiles;
}

i64 usual_unroll(const Spec& tile, i64 count) {
  if (tile.accumulators == 0 || tile.operation->is_nested()) return 1;
  const double statements = statements_in(tile);
  if (count <= most_wholly_unrolled_tiles &&
      static_cast<double>(count) * statements <= wholly_unrolled_statements)
    return count;
  i64 unroll = 1;
  while (unroll < most_unrolled_tiles && 2 * static_cast<double>(unroll) * statements <= unrolled_statements)
    unroll *= 2;
  // Tiles take the accumulators in turn, unless each already uses them all.
  const double terms = vector_count(tile, tile.operation->reduction_indices);
  const bool takes_turns =
      statements <= wholly_unrolled_statements && std::fmod(terms, tile.accumulators) != 0;
  return takes_turns ? round_up(unroll, tile.accumulators) : unroll;
}

// The tiles that the passes leave have a loop of their own, which should take the smaller part of the time.
i64 run_time_unroll(const Spec& tile, i64 typical_count) {
  i64 unroll = usual_unroll(tile, most_wholly_unrolled_tiles + 1);
  while (4 * unroll > typical_count && unroll % (2 * std::max(tile.accumulators, 1)) == 0) unroll /= 2;
  return unroll;
}

}  // namespace

void plan_unrolling(const Spec& spec, Loop& loop) {
  const LoopAction& action = loop.action;
  const IndexSet held = held_indices(spec);
  if (held == 0 && spec.accumulators == 0 && action.unroll == 0 && !action.is_peeled) return;
  Spec tile = spec;
  for (const Cut& cut : loop.cuts) {
    const bool is_innermost = &cut == &loop.cuts.back();
    for (int number = 0; number < cut.run_count; ++number) {
      Run& run = loop.runs[cut.first_run + number];
      if (cut.kind != Cut::Kind::Fixed) {
        tile.sizes[cut.index] = run.size;
        if (cut.kind == Cut::Kind::Ladder && run.extent() == cut.size)
          run.unroll = is_innermost && action.unroll != 0 ? action.unroll : run_time_unroll(tile, run.count);
        continue;
      }
      if (run.count == 1 || contains(held, cut.index)) {
        run.unroll = run.count;
        continue;
      }
      tile.sizes[cut.index] = run.size;
      run.is_peeled =
          number == 0 && (is_innermost && action.is_peeled ? *action.is_peeled
                                                           : is_worth_peeling(tile, cut.index, run.count));
      const i64 looped = run.count - (run.is_peeled ? 1 : 0);
      run.unroll = is_innermost && action.unroll != 0 ? action.unroll : usual_unroll(tile, looped);
      if (looped / run.unroll <= 1) run = {run.count, run.size, run.count};
    }
    tile.sizes[cut.index] = loop.runs_of(cut).front().size;
    tile.starts_sum &= !spec.operation->is_reduction(cut.index);
  }
}

}  // namespace kirsch::core
