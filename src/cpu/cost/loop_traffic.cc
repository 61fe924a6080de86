#include "cpu/cost/loop_traffic.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "cpu/cost/core_work.h"
#include "cpu/cost/fetch.h"
#include "cpu/cost/forking.h"
#include "cpu/cost/residences.h"

namespace kirsch::core {
namespace {

// The second-level TLBs of Intel and AMD cores since Skylake and Zen have 1,536 to 3,072 entries.
constexpr double mapped_pages = 1536;
// Tiles reuse lines if together they touch this many times those of the whole. Less is only their ragged
// ends.
constexpr double least_reuse = 1.3;
// To set up the prefetches of one tile.
constexpr double walk_start_cycles = 4;

// The followed runs that do not get in each other's way.
constexpr double uncrowded_runs = 8;
// The end of an outer loop is mispredicted about this often.
constexpr double mispredicted_share = 0.25;

using Footprints = SmallVector<Footprint, 6>;

// A Spec, with its operands' tiles and where they are expected.
struct Working {
  Working(const Spec& spec, Residences residences, const Target& target)
      : spec(spec), residences(std::move(residences)) {
    for (int number = 0; number < spec.operand_count(); ++number)
      footprints.push_back(footprint_of(spec, number, target.line));
  }

  const Spec& spec;
  Residences residences;
  Footprints footprints;
};

double exposed(double fetch, double share, double compute, const Weights& weights) {
  return std::max(share * fetch, fetch - (weights.hiding * compute));
}

// Runs that lie a large power of two apart reach few of a cache's sets, and crowd them this many times over.
double crowding_of(const Footprint& tile, const Target& target) {
  if (tile.run_stride_bytes == 0) return 1;
  const auto period = static_cast<double>(std::gcd<i64>(tile.run_stride_bytes, target.page_bytes));
  return std::clamp(period / (tile.lines / tile.runs * target.line), 1.0, tile.runs);
}

// The share of lines that a level loses before they are touched again. Capacity is a soft limit.
double miss_share(double bytes, const Level& level, const Weights& weights) {
  if (level.capacity == 0) return 0;
  return std::clamp(((bytes / static_cast<double>(level.capacity)) - weights.first_miss) / weights.miss_ramp,
                    0.0, 1.0);
}

// The share of so many pages that the TLB has lost by the time they are touched again.
double unmapped_share(double pages) { return std::clamp((pages / mapped_pages) - 0.5, 0.0, 1.0); }

// One cut of a loop, from the Spec outside it to its largest run's tile. Each operand is prefetched, reused
// or walked through, and that sets the tile's residence.
class CutPricer {
 public:
  CutPricer(const Working& whole, Working& tile, int index, double compute, const Target& target)
      : whole_(whole),
        tile_(tile),
        index_(index),
        compute_(compute),
        target_(target),
        weights_(target.weights),
        count_(static_cast<double>(whole.spec.sizes[index]) / static_cast<double>(tile.spec.sizes[index])) {
    for (int number = 0; number < tile.spec.operand_count(); ++number) {
      const Footprint& footprint = tile.footprints[number];
      bytes_ += footprint.lines * target.line;
      pages_ += pages_of(footprint, target);
      if (whole.residences[number].level >= l3_level && is_stepped(number)) far_runs_ += footprint.runs;
    }
  }

  [[nodiscard]] double count() const { return count_; }

  // Each of the `threads` that share the tiles fetches for itself what all the tiles read.
  double price(u64 prefetched, int threads) {
    double cycles = 0;
    double prefetched_cycles = 0;
    for (int number = 0; number < whole_.spec.operand_count(); ++number) {
      const Footprint& tile = tile_.footprints[number];
      tile_.residences[number] = {.level = whole_.residences[number].level,
                                  .is_read_again = whole_.residences[number].is_read_again};
      if (tile.lines == 0) continue;
      if (number < 64 && contains(prefetched, number) && tile.is_prefetchable()) {
        cycles += prefetch(number, prefetched_cycles);
      } else {
        cycles += is_touched_again(number) ? reuse(number, is_stepped(number) ? 1 : threads) : walk(number);
      }
    }
    // Prefetches hold the miss buffers that the core's own loads need, the more so the denser they are.
    const double hiding = std::max((count_ - 1) * compute_, 1.0);
    const double share = weights_.exposed_prefetched +
                         (weights_.prefetch_crowding * std::min(prefetched_cycles / hiding, 1.0));
    return cycles + exposed(prefetched_cycles, share, hiding, weights_);
  }

 private:
  [[nodiscard]] bool is_stepped(int number) const {
    return contains(whole_.spec.operand(number).indices, index_);
  }
  [[nodiscard]] bool is_output(int number) const { return whole_.spec.operand(number).is_output(); }

  [[nodiscard]] bool is_touched_again(int number) const {
    const Footprint& tile = tile_.footprints[number];
    // Tiles of a reduction's output that only share a line at their ends still each wait for new lines.
    if (is_stepped(number) && whole_.spec.has_reduction() && is_output(number) &&
        tile.run_bytes > target_.line)
      return false;
    return count_ * tile.lines > least_reuse * whole_.footprints[number].lines;
  }

  double prefetch(int number, double& hidden) {
    const Residence from = tile_.residences[number];
    const Footprint& tile = tile_.footprints[number];
    const double issue = count_ * (walk_start_cycles + (tile.lines * weights_.prefetched_line_cycles));
    const double crowding = 1 + (weights_.prefetched_crowding_share * (crowding_of(tile, target_) - 1));
    // The second level must hold this tile and the next.
    if (from.level <= l2_level ||
        miss_share(2 * tile.lines * target_.line * crowding, target_.levels[l2_level], weights_) > 0)
      return issue;
    tile_.residences[number] = {l2_level};
    const Level& source = target_.levels[from.level];
    hidden += (count_ - 1) * write_factor_of(whole_.spec, number, target_) * tile.lines * source.line_cost;
    double scattered = 0;
    if (!is_adjacent(number)) {
      scattered = (count_ * tile.runs * source.run_cycles * weights_.scattered_run_share) +
                  (is_output(number) ? 0 : column_walk_cycles(number));
    }
    const double first = fetch_cycles(tile_.spec, number, tile, from, target_);
    return issue + scattered + exposed(first, exposed_share(from.level, weights_), compute_, weights_);
  }

  double reuse(int number, int first_fetches) {
    const Footprint& tile = tile_.footprints[number];
    const Footprint& whole = whole_.footprints[number];
    const Residence from = whole_.residences[number];
    const double between = bytes_ + (tile.lines * target_.line * (crowding_of(tile, target_) - 1));
    std::uint8_t level = l1_level;
    while (level < std::max<int>(from.level, l3_level) &&
           miss_share(between, target_.levels[level], weights_) >= 0.5)
      ++level;
    tile_.residences[number] = {level};
    double cycles = 0;
    if (level < from.level) {
      // Lines are first touched in the order of the tiles, whose runs may be far shorter than the whole's.
      Footprint touched = whole;
      if (is_stepped(number) && !can_be_followed(number))
        touched.runs = std::max(whole.runs, whole.lines * tile.runs / tile.lines);
      const double fetch = fetch_cycles(
          tile_.spec, number, touched, {from.level, from.is_followed && touched.runs == whole.runs}, target_);
      cycles += first_fetches * exposed(fetch, exposed_share(from.level, weights_),
                                        is_stepped(number) ? count_ * compute_ : compute_, weights_);
    }
    if (level < from.level && from.level >= l3_level && is_stepped(number) && whole.runs > 1) {
      const double pages = pages_of(whole, target_);
      cycles +=
          pages * unmapped_share(pages) * target_.levels[memory_level].run_cycles * weights_.strip_page_share;
    }
    if (tile.runs > 1)
      cycles += (count_ - 1) * unmapped_share(pages_) * pages_of(tile, target_) *
                target_.levels[l3_level].run_cycles;
    if (level < l3_level) {
      const Residence next{static_cast<std::uint8_t>(level + 1)};
      const double missed =
          (count_ - (whole.lines / tile.lines)) * miss_share(between, target_.levels[level], weights_);
      cycles += missed * exposed_share(next.level, weights_) *
                fetch_cycles(tile_.spec, number, tile, next, target_);
    }
    return cycles;
  }

  // Whether each tile continues the runs of the last.
  [[nodiscard]] bool is_adjacent(int number) const {
    const i64 step = offset_along(whole_.spec, number, index_, tile_.spec.sizes[index_]) *
                     bytes_of(whole_.spec.operand(number).type);
    return std::abs(step) <= tile_.footprints[number].run_bytes + target_.line;
  }

  // Whether those runs are also few enough for the hardware to follow.
  [[nodiscard]] bool can_be_followed(int number) const {
    return is_adjacent(number) &&
           std::max(far_runs_, tile_.footprints[number].runs) <= target_.core.prefetch_streams;
  }

  // A walk down the columns of a large operand misses the TLB at every row, even with streaming stores.
  [[nodiscard]] double column_walk_cycles(int number) const {
    return count_ * pages_of(tile_.footprints[number], target_) *
           unmapped_share(pages_of(whole_.footprints[number], target_)) *
           target_.levels[memory_level].run_cycles *
           (is_output(number) ? weights_.written_page_share : weights_.read_page_share);
  }

  // Runs that the hardware follows are started once, here.
  double walk(int number) {
    const Footprint& tile = tile_.footprints[number];
    Residence& residence = tile_.residences[number];
    residence.is_followed = residence.level >= l2_level && can_be_followed(number);
    if (residence.level >= l3_level && !is_adjacent(number)) return column_walk_cycles(number);
    if (!residence.is_followed) return 0;
    const Level& source = target_.levels[residence.level];
    const double starts = whole_.residences[number].is_followed ? 0 : tile.runs * source.run_cycles;
    if (residence.level == l2_level) return starts;
    const double crowding = std::max(0.0, far_runs_ - uncrowded_runs) * weights_.stream_crowding;
    return (weights_.stream_start_factor * starts) + (crowding * count_ * tile.lines * source.line_cost);
  }

  const Working& whole_;
  Working& tile_;
  int index_;
  double compute_;
  const Target& target_;
  const Weights& weights_;
  double count_;
  // What one tile touches, of all operands together.
  double bytes_ = 0;
  double pages_ = 0;
  double far_runs_ = 0;
};

void narrow_to_largest_run(Spec& spec, const Loop& loop, const Cut& cut) {
  const Run& largest =
      *std::ranges::max_element(loop.runs_of(cut), {}, [](Run run) { return run.count * run.size; });
  i64 origin = 0;
  for (const Run* run = loop.runs_of(cut).data(); run != &largest; ++run) origin += run->count * run->size;
  narrow_to_run(spec, cut, origin, largest);
}

// The cycles of cut number `depth` and those within it.
double settle_cuts(const Working& whole, const Loop& loop, std::size_t depth, const FormulaWork& formula_work,
                   const Target& target, std::span<Residences> inner) {
  const Cut& cut = loop.cuts[depth];
  const bool is_innermost = depth + 1 == loop.cuts.size();
  Spec narrowed = whole.spec;
  narrow_to_largest_run(narrowed, loop, cut);
  Working tile(narrowed, whole.residences, target);
  CutPricer pricer(whole, tile, cut.index, arithmetic_cycles(narrowed, formula_work, target), target);
  const double cycles = pricer.price(is_innermost ? loop.prefetched : 0, depth == 0 ? loop.threads : 1) +
                        (mispredicted_share * target.core.mispredict_cycles) +
                        (run_time_instructions(cut) / target.core.instructions_per_cycle);
  if (!is_innermost)
    return cycles + (pricer.count() * settle_cuts(tile, loop, depth + 1, formula_work, target, inner));
  std::ranges::fill(inner, tile.residences);
  return cycles;
}

}  // namespace

double settle_loop(const Spec& spec, const Residences& residences, const Expansion& expansion,
                   const FormulaWork& formula_work, const Target& target, std::span<Residences> inner) {
  const Loop& loop = std::get<Loop>(expansion.node);
  const double forking = loop.threads > 1 ? forking_cycles(spec, residences, loop, formula_work, target) : 0;
  if (loop.partial_result_bytes != 0) {
    pass_on_residences(spec, residences, expansion, target, inner);
    return forking;
  }
  if (loop.threads > 1 && loop.threads == tile_count(loop)) {
    std::ranges::fill(inner, residences);
    return forking;
  }
  const double finishing =
      spec.operation->is_reduction(loop.cuts[0].index)
          ? unshared_finishing_cycles(spec, static_cast<double>(tile_count(loop)), formula_work, target) /
                spec.threads
          : 0;
  return forking + finishing +
         (settle_cuts({spec, residences, target}, loop, 0, formula_work, target, inner) / loop.threads);
}

}  // namespace kirsch::core
