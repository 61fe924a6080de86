#include "cpu/space/thread_choices.h"

#include <bit>
#include <cmath>

#include "cpu/cost/bound.h"
#include "cpu/cost/core_work.h"
#include "cpu/space/cuts.h"
#include "cpu/space/nest_choices.h"
#include "cpu/space/pack_choices.h"
#include "cpu/space/register_tiles.h"

namespace kirsch::core {
namespace {

// In forks: the least work that may be shared among threads, and the most that may be left to one.
constexpr double least_shared_forks = 0.5;
constexpr double most_serial_forks = 20;
constexpr std::size_t most_stage_grids = 4;
constexpr std::size_t most_fine_grids = 2;
// A fine grid has several tiles for each thread, each long enough to make up for starting cold.
constexpr double least_tiles_for_each = 4;
constexpr double most_tiles_for_each = 16;
constexpr double least_tile_forks = 400;
// Shares within this much of each other count as even.
constexpr double even_share = 0.04;
// Threads share a reduction only if their partial results are this small a share of all that they touch, and
// each fits this share of the second level.
constexpr double most_partial_share = 1.0 / 8;
constexpr double partial_l2_share = 0.5;
// Fewer threads can be cut along one index, so that no two pack the same part of the wide operand.
constexpr int least_threads_to_share_packs = 4;

// Grids are made for the counts with three significant bits at most: 2 to 8, 10, 12, 14, 16, 20 and so on.
int round_count_down(int count) {
  const int dropped = std::max(static_cast<int>(std::bit_width<unsigned>(count)) - 3, 0);
  return count >> dropped << dropped;
}

struct Grid {
  IndexSizes sizes;
  i64 tiles = 1;
  double share = 1;  // Of the work, in the largest tile.
};

class GridMaker {
 public:
  GridMaker(const Spec& spec, const SharedWorkload& workload, const Target& target)
      : spec_(spec), workload_(workload), target_(target) {}

  // Of about `parts` tiles, the likeliest first, and no two that are alike.
  [[nodiscard]] std::vector<Grid> grids(IndexSet indices, int parts, int threads, std::size_t most) const {
    std::vector<std::pair<double, Grid>> ranked;
    const auto add = [&](const Grid& grid) { ranked.emplace_back(rank(grid, parts, threads), grid); };
    for (int outer = 0; outer < spec_.index_count(); ++outer) {
      Grid single;
      if (!contains(indices, outer) || !add_cut(single, outer, parts)) continue;
      add(single);
      for (int inner = outer + 1; inner < spec_.index_count() && !spec_.operation->is_reduction(inner);
           ++inner) {
        for (int rows = 2; contains(indices, inner) && 2 * rows <= parts; ++rows) {
          Grid pair;
          if (add_cut(pair, outer, rows) && add_cut(pair, inner, parts / static_cast<int>(pair.tiles)))
            add(pair);
        }
      }
    }
    std::ranges::stable_sort(ranked, {}, [](const auto& each) { return each.first; });
    std::vector<Grid> grids;
    for (const auto& [rank, grid] : ranked) {
      const auto is_alike = [&, key = kind_of(grid)](const Grid& other) { return kind_of(other) == key; };
      if (grids.size() < most && std::ranges::none_of(grids, is_alike)) grids.push_back(grid);
    }
    return grids;
  }

 private:
  bool add_cut(Grid& grid, int index, int parts) const {
    const RegisterTile& tile = workload_.tile;
    // Rows need not be whole register tiles, which are balanced within each share anyway.
    const bool is_free =
        index != tile.lanes_index && !spec_.operation->is_reduction(index) && !has_blocks(spec_, index);
    const i64 extent = spec_.sizes[index];
    const i64 unit =
        is_free && extent < 16 * tile.size_of(index) * parts ? 1 : cut_unit(spec_, tile, index, target_);
    const i64 size = ceil_div(ceil_div(extent, unit), parts) * unit;
    if (size >= extent) return false;
    grid.sizes.push_back({index, size});
    grid.tiles *= ceil_div(extent, size);
    grid.share *= static_cast<double>(size) / static_cast<double>(extent);
    return true;
  }

  // The busiest thread's time over an even share's, in steps, so that outer indices win ties. Halves have
  // no shape to speak of; smaller tiles each fetch their own operands, and so the squarer are the better.
  [[nodiscard]] double rank(const Grid& grid, int parts, int threads) const {
    double share = grid.share;
    if (parts > 2) {
      Spec tile = spec_;
      for (const auto [index, size] : grid.sizes) narrow(tile, index, 0, size);
      for (int number = 0; number < spec_.operand_count(); ++number) {
        const Footprint footprint = footprint_of(tile, number, target_.line);
        const Level& level = target_.levels[l3_level];
        share +=
            ((footprint.lines * level.line_cost) + (footprint.runs * level.run_cycles)) / workload_.cycles;
      }
    }
    const auto rounds = static_cast<double>(ceil_div(grid.tiles, threads));
    return std::floor(((share * rounds * threads) - 0.999) / (parts > 2 ? even_share / 4 : even_share));
  }

  // Cuts along one family are alike. Only counters may read the components of a tuple, or the index beside
  // them.
  [[nodiscard]] u64 kind_of(const Grid& grid) const {
    const int index = grid.sizes[0].index;
    if (spec_.is_compose()) return mix_hash(index, grid.sizes[0].size);
    if (!spec_.has_reduction()) return 0;
    const u64 readers = readers_of(spec_, index);
    return mix_hash(readers, grid.sizes.size() > 1 ? grid.sizes[0].size : readers == 0 ? -index : 0);
  }

  const Spec& spec_;
  const SharedWorkload& workload_;
  const Target& target_;
};

// A loop that names no count takes all the threads that it has tiles for.
void add_loop(const Spec& spec, const Grid& grid, int threads, std::vector<LoopAction>& loops) {
  const bool takes_all = threads >= std::min<i64>(spec.threads, grid.tiles);
  const LoopAction loop{.sizes = grid.sizes, .is_parallel = true, .threads = takes_all ? 0 : threads};
  if (std::ranges::count(loops, loop) == 0) loops.push_back(loop);
}

void add_parallel_splits(const Nest& nest, double cycles) {
  const Spec& spec = nest.spec;
  const double output_bytes = nest.operand_bytes(nest.output());
  if (nest.form.has(Form::Helper) || output_bytes >= partial_l2_share * nest.capacity(l2_level)) return;
  const SharedWorkload workload{nest.operation.outer_indices(), cycles, nest.tile};
  for (int threads = round_count_down(spec.threads); threads > 1; threads = round_count_down(threads - 1)) {
    if (output_bytes * threads >= most_partial_share * nest.bytes) continue;
    for (const Grid& grid :
         GridMaker(spec, workload, nest.target).grids(workload.indices, threads, threads, 1))
      nest.add(LoopAction{.sizes = grid.sizes, .is_parallel = true}, nest.form);
  }
}

}  // namespace

std::vector<LoopAction> parallel_loops(const Spec& spec, const SharedWorkload& workload, const Target& target,
                                       Rules rules) {
  const GridMaker maker(spec, workload, target);
  IndexSet fixed = workload.indices;
  for (int index = 0; index < spec.index_count(); ++index)
    fixed &= spec.varies(index) ? ~index_bit(index) : fixed;
  std::vector<LoopAction> loops;
  for (int most = spec.threads; most > 1; most = round_count_down(most) - 1) {
    const int threads = round_count_down(most);
    for (const Grid& grid : maker.grids(workload.indices, threads, threads, workload.most_grids))
      add_loop(spec, grid, threads, loops);
    const double least_cycles = std::max(target.core.fork_cycles, 1.0) *
                                (rules.has(Rule::ForkByWork) ? least_tile_forks : most_serial_forks);
    const double each = std::min(workload.cycles / threads / least_cycles, most_tiles_for_each);
    if (each < least_tiles_for_each) continue;
    const int parts = threads * static_cast<int>(std::bit_floor(static_cast<unsigned>(each)));
    for (const Grid& grid :
         maker.grids(fixed, parts, threads, std::min(workload.most_grids, most_fine_grids))) {
      // A fine grid also suits the counts up to the next that has grids of its own.
      for (int count = most; count >= threads; --count) {
        if (count == threads || ceil_div(grid.tiles, count) < ceil_div(grid.tiles, count - 1))
          add_loop(spec, grid, count, loops);
      }
    }
  }
  return loops;
}

bool add_threads(const Nest& nest) {
  const Spec& spec = nest.spec;
  const Target& target = nest.target;
  if (spec.threads == 1 || nest.form.has(Form::Serial)) return false;
  const double cycles = least_with_traffic(spec, nest.state.residences,
                                           arithmetic_cycles(spec, nest.formula_work, target), target) +
                        (nest.bytes / target.line);
  const bool is_by_rule = nest.rules.has(Rule::ForkByWork);
  if (!is_by_rule || cycles > least_shared_forks * target.core.fork_cycles) {
    const SharedWorkload workload{~nest.operation.reduction_indices, cycles, nest.tile, most_stage_grids};
    for (LoopAction& loop : parallel_loops(spec, workload, target, nest.rules))
      nest.add(std::move(loop), nest.form);
    add_parallel_splits(nest, cycles);
  }
  const bool may_be_serial = !nest.has_choice() || cycles <= most_serial_forks * target.core.fork_cycles;
  if (!is_by_rule || (!may_be_serial && spec.threads >= least_threads_to_share_packs)) add_shared_packs(nest);
  if (!is_by_rule || may_be_serial) {
    add_nest_choices({spec, nest.state.residences, nest.state.limits, nest.form.with(Form::Serial)},
                     nest.formula_work, target, nest.rules, nest.choices);
  }
  return true;
}

}  // namespace kirsch::core
