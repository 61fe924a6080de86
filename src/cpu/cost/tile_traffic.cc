#include "cpu/cost/tile_traffic.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cpu/cost/fetch.h"

namespace kirsch::core {
namespace {

// The first-level TLBs of Intel and AMD cores have 64 to 96 entries. Misses start at a quarter of them.
constexpr double nearly_mapped_pages = 64;
constexpr double first_page_miss = 0.25;
// A set has lost all its rows this share of its ways after it starts to.
constexpr double thrashing_ramp = 0.5;

// A prefetched output has arrived if its tile computes for this many times the fetch.
constexpr double prefetch_lead_factor = 4;
// To set up an output's prefetches, and as a share of the arithmetic, to test for their end.
constexpr double output_walk_cycles = 4;
constexpr double output_walk_share = 0.002;

// The share of a tile's runs that fall into one set of the first level.
double share_of_set(const Footprint& tile, const Target& target) {
  return static_cast<double>(std::gcd<i64>(tile.run_stride_bytes, target.page_bytes)) / target.page_bytes;
}

// In a register tile's inner loop, each row of a broadcast operand keeps one line for several steps.
// Rows that fall into one set of the first level, beyond its ways, lose that line at every step.
double thrashing_cycles(const Spec& spec, int operand, const Footprint& tile, const Target& target) {
  if (tile.run_bytes <= target.line) return 0;
  const IndexSet indices = spec.operand(operand).indices;
  const IndexSet row_indices = indices & ~spec.operation->reduction_indices;
  // Whole rows make one run, and crowd a set no less.
  Footprint rows = tile;
  for (int index = 0; tile.runs == 1 && index < spec.index_count(); ++index) {
    if (!contains(row_indices, index) || spec.sizes[index] == 1) continue;
    rows.runs = static_cast<double>(spec.sizes[index]);
    rows.run_stride_bytes = offset_along(spec, operand, index, 1) * bytes_of(spec.operand(operand).type);
  }
  const double in_set = std::min(rows.runs, volume_of(spec, row_indices)) * share_of_set(rows, target);
  const double missed = std::clamp(
      ((in_set / target.levels[l1_level].ways) - target.weights.first_thrashing) / thrashing_ramp, 0.0, 1.0);
  return missed * missed * volume_of(spec, indices) * target.levels[l2_level].line_cost *
         target.weights.exposed_thrashing;
}

// The first level fetches ahead of a walk down a column only as far as the column's sets have room.
double crowded_walk_cycles(const Footprint& tile, const Target& target) {
  const double share = share_of_set(tile, target);
  const double rows_in_set = tile.runs * share;
  return rows_in_set * std::sqrt(share) * target.weights.crowded_row_cycles *
         std::clamp((rows_in_set / target.levels[l1_level].ways) - 1, 0.0, 1.0);
}

// A load that straddles two lines waits for both, which costs more when they come from farther away.
double straddling_cycles(const Spec& spec, int operand, const Footprint& tile, const Target& target) {
  const double alignment = alignment_after(spec.placements[operand].alignment_bytes, tile.run_stride_bytes);
  return tile.lines * target.weights.straddling_cycles * std::max(0.0, 1 - (alignment / target.line));
}

struct Traffic {
  double fetch = 0;   // If nothing hides it.
  double delay = 0;   // What shows of that, however much arithmetic there is.
  double stalls = 0;  // What the core loses besides, as if it had more arithmetic.
};

Traffic input_traffic(const Spec& spec, int operand, const Footprint& tile, Residence from, int lanes_index,
                      const Target& target) {
  const double fetch = fetch_cycles(spec, operand, tile, from, target);
  const double delay = exposed_share(from.level, target.weights) * fetch;
  if (!spec.operand(operand).is_in_term || !spec.has_reduction()) return {fetch, delay};
  if (!contains(spec.operand(operand).indices, lanes_index))
    return {fetch, delay, thrashing_cycles(spec, operand, tile, target)};
  if (from.level < l2_level || tile.runs <= 1) return {fetch, delay};
  return {fetch, delay, straddling_cycles(spec, operand, tile, target) + crowded_walk_cycles(tile, target)};
}

Traffic streaming_traffic(const Footprint& tile, Residence to, const Target& target) {
  const double fetch = tile.lines * target.core.streaming_line_cycles;
  const double starts = to.is_followed ? 0 : tile.runs * target.levels[memory_level].run_cycles;
  const double crowding =
      (tile.runs - 1) * std::sqrt(share_of_set(tile, target)) * target.weights.crowded_streaming_cycles;
  return {fetch + crowding,
          (target.weights.exposed_prefetched * fetch) + (target.weights.streaming_run_share * starts)};
}

Traffic output_traffic(const Spec& spec, int operand, const Footprint& tile, Residence to,
                       const MoveAction& move, double compute_cycles, const Target& target) {
  const Weights& weights = target.weights;
  const double fetch = fetch_cycles(spec, operand, tile, to, target);
  const bool is_prefetched = move.is_prefetched && tile.is_prefetchable();
  double share = exposed_share(to.level, weights);
  if (spec.has_reduction() && to.level >= l3_level) {
    // A reduction touches its output in one burst, when there is no arithmetic left to hide it.
    const double lead = prefetch_lead_factor * fetch;
    const double early = !is_prefetched ? 0 : compute_cycles >= lead ? 1 : compute_cycles / lead;
    share = (early * weights.exposed_prefetched) + ((1 - early) * weights.exposed_output);
  }
  return {fetch,
          (share * fetch) +
              (is_prefetched ? output_walk_cycles + tile.lines + (output_walk_share * compute_cycles) : 0)};
}

}  // namespace

double with_traffic(const Spec& spec, const Residences& residences, const MoveAction& move,
                    VectorShape vectors, double compute_cycles, const Target& target) {
  Traffic total;
  double pages = 0;
  double near_delay = 0;
  for (int number = 0; number < spec.operand_count(); ++number) {
    const Footprint tile = footprint_of(spec, number, target.line);
    const Residence residence = residences[number];
    const bool is_output = spec.operand(number).is_output();
    const Traffic traffic = !is_output ? input_traffic(spec, number, tile, residence, vectors.index, target)
                            : plan_access(spec, number, vectors, stores_of(move)).is_streaming
                                ? streaming_traffic(tile, residence, target)
                                : output_traffic(spec, number, tile, residence, move, compute_cycles, target);
    total.fetch += traffic.fetch;
    total.delay += traffic.delay;
    total.stalls += traffic.stalls;
    if (!is_output && residence.level == l2_level) near_delay += traffic.delay;
    // Stores that each take a line of their own wait for it one by one.
    if (is_output && tile.run_bytes < target.line / 2 && residence.level >= l2_level)
      total.stalls += tile.runs * target.weights.narrow_store_runs * target.levels[l2_level].run_cycles;
    pages += pages_of(tile, target);
  }
  total.stalls += target.weights.tile_page_cycles * pages *
                  std::clamp((pages / nearly_mapped_pages) - first_page_miss, 0.0, 1.0);
  const double busy = compute_cycles + total.stalls;
  total.delay -=
      near_delay * target.weights.dense_hiding * std::max(0.0, 1 - (total.fetch / std::max(busy, 1.0)));
  return std::max(busy + total.delay, total.fetch + (target.weights.unhidden_arithmetic * busy));
}

}  // namespace kirsch::core
