#include "cpu/cost/traffic.h"

#include <numeric>

#include "target/weights.h"

namespace kirsch::core {
namespace {

// The second-level TLBs of Intel and AMD cores since Skylake and Zen have 1,536 to 3,072 entries.
constexpr double mapped_pages = 1536;
// Their first levels have 64 to 96.
constexpr double nearly_mapped_pages = 64;

using Footprints = SmallVector<Footprint, 6>;

Footprints footprints_of(const Spec& spec, const Target& target) {
  Footprints footprints;
  for (int number = 0; number < spec.operand_count(); ++number)
    footprints.push_back(footprint_of(spec, number, target.line));
  return footprints;
}

double exposed_share(int level, const Weights& weights) {
  return std::array{0.0, 0.0, weights.exposed_l2, weights.exposed_l3, weights.exposed_memory}.at(level);
}

// A reduction's output is mostly written back while the next tile is computed.
double write_factor_of(const Spec& spec, int operand, const Target& target) {
  if (!spec.operand(operand).is_output()) return 1;
  return spec.has_reduction() ? weights_of(target).reduced_write_factor : target.core.write_factor;
}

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
  return level.capacity == 0
             ? 0
             : std::clamp(
                   ((bytes / static_cast<double>(level.capacity)) - weights.first_miss) / weights.miss_ramp,
                   0.0, 1.0);
}

// The pages that a tile touches.
double pages_of(const Footprint& tile, const Target& target) {
  const i64 spacing = std::max(tile.run_bytes, std::min<i64>(tile.run_stride_bytes, target.page_bytes));
  return tile.runs * static_cast<double>(spacing) / target.page_bytes;
}

// The share of so many pages that the TLB has lost by the time they are touched again.
double unmapped_share(double pages) { return std::clamp((pages / mapped_pages) - 0.5, 0.0, 1.0); }

// One cut of a loop, from the Spec outside it to its largest run's tile.
class CutPricer {
 public:
  CutPricer(const Spec& outer, const Footprints& whole, Spec& tile, const Footprints& tiles, int index,
            double compute, const Target& target)
      : outer_(outer),
        whole_(whole),
        tile_(tile),
        tiles_(tiles),
        index_(index),
        compute_(compute),
        target_(target),
        weights_(weights_of(target)),
        count_(static_cast<double>(outer.sizes[index]) / static_cast<double>(tile.sizes[index])) {
    for (int number = 0; number < tile.operand_count(); ++number) {
      bytes_ += tiles[number].lines * target.line;
      pages_ += pages_of(tiles[number], target);
      if (outer.placements[number].residence >= l3_level && contains(outer.operand(number).indices, index))
        streams_ += tiles[number].runs;
    }
  }

  [[nodiscard]] double count() const { return count_; }

  double price(u64 prefetched) {
    double cycles = 0;
    double prefetched_cycles = 0;
    for (int number = 0; number < outer_.operand_count(); ++number) {
      Placement& place = tile_.placements[number];
      const Footprint& tile = tiles_[number];
      place.residence = outer_.placements[number].residence;
      place.is_followed = false;
      if (tile.lines == 0) continue;
      const bool is_stepped = contains(outer_.operand(number).indices, index_);
      if (number < 64 && contains(prefetched, number) && is_stepped && tile.is_prefetchable()) {
        cycles += prefetch(number, prefetched_cycles);
      } else if (is_touched_again(number, is_stepped)) {
        cycles += reuse(number, is_stepped);
      } else {
        cycles += stream(number);
      }
    }
    // Prefetches hold the miss buffers that the core's own loads need, the more so the denser they are.
    const double hiding = std::max((count_ - 1) * compute_, 1.0);
    const double share = weights_.exposed_prefetched +
                         (weights_.prefetch_crowding * std::min(prefetched_cycles / hiding, 1.0));
    return cycles + exposed(prefetched_cycles, share, hiding, weights_);
  }

 private:
  [[nodiscard]] bool is_touched_again(int number, bool is_stepped) const {
    const Footprint& tile = tiles_[number];
    // Tiles of a reduction's output that only share a line at their ends still each wait for new lines.
    if (is_stepped && outer_.has_reduction() && outer_.operand(number).is_output() &&
        tile.run_bytes > target_.line)
      return false;
    return count_ * tile.lines > 1.3 * whole_[number].lines;
  }

  double prefetch(int number, double& hidden) {
    Placement& place = tile_.placements[number];
    const Footprint& tile = tiles_[number];
    const double issue = count_ * (4 + (tile.lines * weights_.prefetched_line_cycles));
    const double crowding = 1 + (weights_.prefetched_crowding_share * (crowding_of(tile, target_) - 1));
    if (place.residence <= l2_level ||
        miss_share(2 * tile.lines * target_.line * crowding, target_.levels[l2_level], weights_) > 0)
      return issue;
    const double first = fetch_cycles(tile_, number, tile, place.residence, target_);
    const Level& source = target_.levels[place.residence];
    const double rest = (count_ - 1) * ((tile.lines * source.line_cost) +
                                        (tile.runs * source.run_cycles * weights_.prefetched_run_share));
    hidden += rest * write_factor_of(outer_, number, target_);
    const double share = exposed_share(std::exchange(place.residence, l2_level), weights_);
    double scattered = 0;
    if (!is_adjacent(number)) {
      scattered = (count_ * tile.runs * source.run_cycles * weights_.scattered_run_share) +
                  (outer_.operand(number).is_output() ? 0 : column_walk_cycles(number));
    }
    // A prefetch that misses the TLB holds up the instructions behind it.
    return issue + scattered + exposed(first, share, compute_, weights_) +
           (count_ * pages_of(tile, target_) * source.run_cycles * weights_.prefetched_page_share);
  }

  double reuse(int number, bool is_stepped) {
    const Footprint& tile = tiles_[number];
    const Footprint& whole = whole_[number];
    const double between = bytes_ + (tile.lines * target_.line * (crowding_of(tile, target_) - 1));
    std::uint8_t& residence = tile_.placements[number].residence;
    int level = l1_level;
    while (level < std::max<int>(residence, l3_level) &&
           miss_share(between, target_.levels[level], weights_) >= 0.5)
      ++level;
    double cycles = 0;
    if (level < residence) {
      const double hiding = is_stepped ? count_ * compute_ : compute_;
      // Lines are first touched in the order of the tiles, whose runs may be far shorter than the whole's.
      Footprint touched = whole;
      if (is_stepped && !can_be_followed(number))
        touched.runs = std::max(whole.runs, whole.lines * tile.runs / tile.lines);
      tile_.placements[number].is_followed =
          outer_.placements[number].is_followed && touched.runs == whole.runs;
      cycles += exposed(fetch_cycles(tile_, number, touched, residence, target_),
                        exposed_share(residence, weights_), hiding, weights_);
      tile_.placements[number].is_followed = false;
    }
    const double unmapped = unmapped_share(pages_);
    if (tile.runs > 1)
      cycles += (count_ - 1) * unmapped * pages_of(tile, target_) * target_.levels[l3_level].run_cycles;
    if (level < l3_level) {
      const double missed =
          (count_ - (whole.lines / tile.lines)) * miss_share(between, target_.levels[level], weights_);
      cycles +=
          missed * exposed_share(level + 1, weights_) * fetch_cycles(tile_, number, tile, level + 1, target_);
    }
    residence = static_cast<std::uint8_t>(level);
    return cycles;
  }

  // Whether each tile continues the runs of the last.
  [[nodiscard]] bool is_adjacent(int number) const {
    const i64 step =
        offset_along(outer_, number, index_, tile_.sizes[index_]) * bytes_of(outer_.operand(number).type);
    return std::abs(step) <= tiles_[number].run_bytes + target_.line;
  }

  // Whether those runs are also few enough for the hardware to follow.
  [[nodiscard]] bool can_be_followed(int number) const {
    return is_adjacent(number) && std::max(streams_, tiles_[number].runs) <= target_.core.prefetch_streams;
  }

  // A walk down the columns of a large operand misses the TLB at every row, even with streaming stores.
  [[nodiscard]] double column_walk_cycles(int number) const {
    return count_ * pages_of(tiles_[number], target_) * unmapped_share(pages_of(whole_[number], target_)) *
           target_.levels[memory_level].run_cycles *
           (outer_.operand(number).is_output() ? weights_.written_page_share : weights_.read_page_share);
  }

  // Runs that the hardware follows are started once, here.
  double stream(int number) {
    const Footprint& tile = tiles_[number];
    Placement& place = tile_.placements[number];
    place.is_followed = place.residence >= l2_level && can_be_followed(number);
    if (place.residence >= l3_level && !is_adjacent(number)) return column_walk_cycles(number);
    if (!place.is_followed) return 0;
    const Level& source = target_.levels[place.residence];
    const double crowding =
        place.residence >= l3_level ? std::max(0.0, streams_ - 8) * weights_.stream_crowding : 0;
    return (outer_.placements[number].is_followed ? 0 : tile.runs * source.run_cycles) +
           (crowding * count_ * tile.lines * source.line_cost);
  }

  const Spec& outer_;
  const Footprints& whole_;
  Spec& tile_;
  const Footprints& tiles_;
  int index_;
  double compute_;
  const Target& target_;
  const Weights& weights_;
  double count_;
  double bytes_ = 0;
  double pages_ = 0;
  double streams_ = 0;
};

// Threads that all read from memory share its bandwidth.
double parallel_cycles(const Spec& spec, const Loop& loop, const Profile& profile, const Target& target) {
  double lines = 0;
  for (int number = 0; number < spec.operand_count(); ++number) {
    if (spec.placements[number].residence == memory_level)
      lines += footprint_of(spec, number, target.line).lines;
  }
  const double alone =
      std::max(arithmetic_cycles(spec, profile, target), lines * target.levels[memory_level].line_cost);
  return target.core.fork_cycles +
         std::max(0.0, (lines * target.core.shared_line_cycles) - (alone / loop.tasks));
}

// Where threads share an output's rows, the lines at each cut, and those that the hardware fetches past it,
// go back and forth between their caches.
double sharing_cycles(const Spec& spec, const Loop& loop, const Target& target) {
  if (loop.partial_result_bytes != 0) return 0;
  Spec share = spec;
  for (const Cut& cut : loop.cuts) narrow_to_run(share, cut.index, 0, loop.runs_of(cut).front());
  double cuts = 0;
  for (int number = spec.operation->input_count; number < spec.operand_count(); ++number) {
    const Footprint part = footprint_of(share, number, target.line);
    if (part.run_bytes < footprint_of(spec, number, target.line).run_bytes) cuts += part.runs - 1;
  }
  return cuts * weights_of(target).shared_row_cycles;
}

// In a register tile's inner loop, each row of a broadcast operand keeps one line for several steps.
// Rows that fall into one set of the first level, beyond its ways, lose that line at every step.
double thrashing_cycles(const Spec& spec, int operand, const Footprint& tile, int lanes_index,
                        const Target& target) {
  const Operand& info = spec.operand(operand);
  if (!info.is_in_term || !spec.has_reduction() || contains(info.indices, lanes_index) ||
      tile.run_bytes <= target.line)
    return 0;
  const double rows = std::min(tile.runs, volume_of(spec, info.indices & ~spec.operation->reduction_indices));
  const double sets = static_cast<double>(target.page_bytes) /
                      static_cast<double>(std::gcd<i64>(tile.run_stride_bytes, target.page_bytes));
  const double ways = target.levels[l1_level].ways;
  const double missed = std::clamp(((rows / sets) - (0.6 * ways)) / (0.5 * ways), 0.0, 1.0);
  return missed * missed * volume_of(spec, info.indices) * target.levels[l2_level].line_cost * 0.5;
}

// The first level fetches ahead of a walk down a column only as far as the column's sets have room.
double crowded_walk_cycles(const Footprint& tile, const Target& target) {
  if (tile.run_stride_bytes == 0) return 0;
  const double share_of_set =
      static_cast<double>(std::gcd<i64>(tile.run_stride_bytes, target.page_bytes)) / target.page_bytes;
  const double rows_in_set = tile.runs * share_of_set;
  return rows_in_set * std::sqrt(share_of_set) * weights_of(target).crowded_row_cycles *
         std::clamp((rows_in_set / target.levels[l1_level].ways) - 1, 0.0, 1.0);
}

}  // namespace

double fetch_cycles(const Spec& spec, int operand, const Footprint& tile, int level, const Target& target) {
  const Level& source = target.levels[level];
  const double runs = spec.placements[operand].is_followed
                          ? 0
                          : tile.runs * (spec.operand(operand).is_output() && level >= l3_level
                                             ? weights_of(target).written_run_factor
                                             : 1);
  return (tile.lines * source.line_cost * write_factor_of(spec, operand, target)) +
         (runs * source.run_cycles * (level == l2_level ? weights_of(target).l2_run_factor : 1));
}

double settle_loop(const Spec& spec, Expansion& expansion, const Profile& profile, const Target& target) {
  const Loop& loop = std::get<Loop>(expansion.node);
  const double forking =
      loop.tasks > 1 ? parallel_cycles(spec, loop, profile, target) + sharing_cycles(spec, loop, target) : 0;
  if (loop.partial_result_bytes != 0 || (loop.tasks > 1 && loop.tasks == tile_count(loop))) return forking;

  double cycles = 0;
  double executions = 1;
  Footprints whole = footprints_of(spec, target);
  std::array<Spec, 2> nest;
  const Spec* outer = &spec;
  for (std::size_t depth = 0; depth < loop.cuts.size(); ++depth) {
    const Cut& cut = loop.cuts[depth];
    Spec& tile = nest.at(depth % 2) = *outer;
    const Run& main =
        *std::ranges::max_element(loop.runs_of(cut), {}, [](Run run) { return run.count * run.size; });
    i64 origin = 0;
    for (const Run* run = loop.runs_of(cut).data(); run != &main; ++run) origin += run->count * run->size;
    narrow_to_run(tile, cut.index, origin, main);
    Footprints tiles = footprints_of(tile, target);
    CutPricer pricer(*outer, whole, tile, tiles, cut.index, arithmetic_cycles(tile, profile, target), target);
    const bool can_prefetch = depth + 1 == loop.cuts.size() && loop.tasks == 1;
    cycles += executions *
              (pricer.price(can_prefetch ? loop.action.prefetched : 0) + target.core.mispredict_cycles / 4);
    executions *= pricer.count();
    whole = std::move(tiles);
    outer = &tile;
  }
  for (Child& child : expansion.children) {
    for (int number = 0; number < spec.operand_count(); ++number) {
      child.spec.placements[number].residence = outer->placements[number].residence;
      child.spec.placements[number].is_followed = outer->placements[number].is_followed;
    }
  }
  return forking + (cycles / loop.tasks);
}

double with_traffic(const Spec& spec, const MoveAction& move, double compute_cycles, const Target& target) {
  const Weights& weights = weights_of(target);
  double fetching = 0;
  double delay = 0;
  double pages = 0;
  for (int number = 0; number < spec.operand_count(); ++number) {
    const Footprint tile = footprint_of(spec, number, target.line);
    const int level = spec.placements[number].residence;
    double cycles = fetch_cycles(spec, number, tile, level, target);
    double share = exposed_share(level, weights);
    if (spec.operand(number).is_output() && move.is_streaming) {
      cycles = tile.lines * target.core.streaming_line_cycles;
      share = weights.exposed_prefetched;
      if (!spec.placements[number].is_followed)
        delay += tile.runs * target.levels[memory_level].run_cycles * weights.streaming_run_share;
    } else if (spec.operand(number).is_output() && spec.has_reduction() && level >= l3_level) {
      // A reduction touches its output in one burst, when there is no arithmetic left to hide it.
      const double early = move.is_prefetched && tile.is_prefetchable()
                               ? std::min(1.0, compute_cycles / ((4 * cycles) + weights.prefetch_lead_cycles))
                               : 0;
      share = (early * weights.exposed_prefetched_output) + ((1 - early) * weights.exposed_output);
    }
    // Stores that each take a line of their own wait for it one by one.
    if (spec.operand(number).is_output() && tile.run_bytes < target.line / 2 && level >= l2_level) {
      delay += tile.runs * 2 * target.levels[l2_level].run_cycles;
    }
    if (spec.operand(number).is_output() && move.is_prefetched)
      delay += 4 + tile.lines + (0.002 * compute_cycles);
    // A load that straddles two lines waits for both, which costs more when they come from farther away.
    if (level >= l2_level && spec.operand(number).is_in_term && spec.has_reduction() &&
        contains(spec.operand(number).indices, move.lanes_index) && tile.runs > 1) {
      delay += tile.lines * weights.straddling_cycles *
               (1 - (static_cast<double>(
                         alignment_after(spec.placements[number].alignment_bytes, tile.run_stride_bytes)) /
                     target.line));
      delay += crowded_walk_cycles(tile, target);
    }
    pages += pages_of(tile, target);
    fetching += cycles;
    delay += (share * cycles) + thrashing_cycles(spec, number, tile, move.lanes_index, target);
  }
  delay += weights.tile_page_cycles * pages * std::clamp((pages / nearly_mapped_pages) - 0.25, 0.0, 1.0);
  return std::max(compute_cycles + delay, fetching + (0.1 * compute_cycles));
}

double least_with_traffic(const Spec& spec, double compute_cycles, const Target& target) {
  double total = 0;
  double largest = 0;
  for (int number = 0; number < spec.operand_count(); ++number) {
    const Operand& operand = spec.operand(number);
    const int level = spec.placements[number].residence;
    if (level < l3_level || operand.fill || operand.is_gathered) continue;
    // Packing a constant leaves it as many lines as its elements fill.
    const double lines = std::min(footprint_of(spec, number, target.line).lines,
                                  volume_of(spec, operand.indices) * bytes_of(operand.type) / target.line);
    const double line_cycles = target.levels[level].line_cost;
    const double cycles =
        0.75 * lines *
        (operand.is_output() ? std::min(line_cycles, target.core.streaming_line_cycles) : line_cycles);
    total += cycles;
    largest = std::max(largest, cycles);
  }
  return std::max(compute_cycles + (weights_of(target).exposed_prefetched * total), largest);
}

}  // namespace kirsch::core
