#include "cpu/space/register_tiles.h"

#include <cmath>
#include <utility>

#include "cpu/cost/core_work.h"
#include "cpu/space/tile_estimate.h"
#include "impl/access_plan.h"
#include "impl/legality.h"

namespace kirsch::core {
namespace {

constexpr i64 most_tile_vectors = 8;

// The shortlist. A small problem's search is quick, and much of its time goes to remainders, which the
// estimate slights. Tiles along a reduction, and along an index that is not the first guess, seldom win.
constexpr double most_small_points = 1e7;
constexpr std::size_t small_shortlist = 6;
constexpr std::size_t usual_shortlist = 3;
constexpr std::size_t wide_shortlist = 8;
constexpr std::size_t half_width_shortlist = 2;
// The estimate is seldom so wrong that a tile which it puts this many times above the best wins.
constexpr double usual_estimate_range = 2.5;
constexpr double wide_estimate_range = 4;

// An elementwise tile interleaves this many vectors, and half as many for each time that its formula passes
// this many operations, which then overlap by themselves.
constexpr i64 interleaved_vectors = 4;
constexpr double long_formula_operations = 200;

// A dot product's rows each stream an operand, and more of them than this outrun the prefetcher.
constexpr i64 most_dot_rows = 8;
constexpr i64 most_dot_columns = 6;
// A window tile holds each tap in a register, and shares too little if it is not a few results wide.
constexpr i64 most_taps = 7;
constexpr i64 least_window_results = 3;
// Its vectors, and the most rows.
constexpr std::array<std::pair<i64, i64>, 4> window_shapes = {{{1, 2}, {1, 3}, {2, 1}, {2, 2}}};

void set_size(RegisterTile& tile, int index, i64 size) {
  if (index < 0 || size <= 1) return;
  tile.sizes.push_back({index, size});
  std::ranges::sort(tile.sizes, {}, &IndexSize::index);
}

// The largest size up to `size` that cuts across no operand's blocks.
i64 fit_blocks(const Spec& spec, int index, i64 size, i64 unit) {
  const auto fits = [&](i64 candidate) {
    for (int number = 0; number < spec.operand_count(); ++number) {
      const i64 block = block_along(spec, number, index);
      if (block != 0 && block % candidate != 0 && candidate % block != 0) return false;
    }
    return true;
  };
  while (size > unit && size < spec.sizes[index] && !fits(size)) size -= unit;
  return size;
}

// The size, at most `most`, of the fewest tiles that cover `extent` evenly.
i64 even_size(i64 extent, i64 most) { return ceil_div(extent, ceil_div(extent, most)); }

class TileChooser {
 public:
  TileChooser(const Spec& spec, const FormulaWork& formula_work, const Target& target, Rules rules, int width)
      : spec_(spec),
        operation_(*spec.operation),
        formula_work_(formula_work),
        target_(target),
        rules_(rules),
        width_(width),
        registers_(vector_registers_of(target.isa)),
        estimate_(spec, formula_work, target) {}

  std::vector<RegisterTile> choose() {
    for (const int index : lanes_candidates())
      spec_.has_reduction() ? add_reducing_tiles(index) : add_elementwise_tiles(index);
    std::ranges::stable_sort(ranked_, {}, &Ranked::cycles);
    std::vector<RegisterTile> tiles;
    const double most_cycles =
        ranked_.empty() ? 0
                        : ranked_[0].cycles *
                              (rules_.has(Rule::ShortlistTiles) ? usual_estimate_range : wide_estimate_range);
    for (const Ranked& ranked : ranked_) {
      if (ranked.cycles <= most_cycles) tiles.push_back(ranked.tile);
    }
    return tiles;
  }

 private:
  struct Ranked {
    RegisterTile tile;
    double cycles = 0;
  };

  // Vectors run along an index that is contiguous in some large operand or, failing that, the longest.
  [[nodiscard]] std::vector<int> lanes_candidates() const {
    std::vector<int> candidates;
    int longest = -1;
    i64 longest_contiguous = 0;
    for (int index = 0; index < spec_.index_count(); ++index) {
      if (operation_.is_nested() && operation_.is_reduction(index)) continue;
      if (spec_.sizes[index] == 1 || lanes_along(spec_, index, target_, width_) < 2) continue;
      if (longest < 0 || spec_.sizes[index] > spec_.sizes[longest]) longest = index;
      bool is_contiguous = false;
      for (int number = 0; number < spec_.operand_count(); ++number) {
        const Operand& operand = spec_.operand(number);
        // A constant can be packed to suit any index.
        is_contiguous |=
            operand.is_output()
                ? is_unit_stride(spec_, number, index)
                : operand.is_in_term && is_unit_stride(spec_, number, index) &&
                      (spec_.has_reduction() || operand.indices == spec_.operation->operands.back().indices);
      }
      if (!is_contiguous) continue;
      candidates.push_back(index);
      longest_contiguous = std::max(longest_contiguous, spec_.sizes[index]);
    }
    const i64 native = vector_bytes_of(target_.isa) / operation_.default_lane_bytes();
    if (longest >= 0 && longest_contiguous < std::min(native / 2, spec_.sizes[longest]))
      candidates.push_back(longest);
    const int across = longest_contiguous < native ? interleaving_index(native) : -1;
    if (across >= 0 && std::ranges::count(candidates, across) == 0) candidates.push_back(across);
    // Of two that tie, the output's own index is the better guess.
    std::ranges::stable_partition(
        candidates, [&](int index) { return is_unit_stride(spec_, operation_.input_count, index); });
    return candidates;
  }

  // A long index along which the output's channels, such as a complex number's parts, alternate; or -1.
  [[nodiscard]] int interleaving_index(i64 lanes) const {
    for (int index = 0; index < spec_.index_count(); ++index) {
      if (spec_.sizes[index] >= lanes && !operation_.is_reduction(index) &&
          plan_access(spec_, operation_.input_count, {index, lanes_along(spec_, index, target_, width_)})
                  .kind == AccessPlan::Kind::Interleaved)
        return index;
    }
    return -1;
  }

  [[nodiscard]] RegisterTile tile_along(int index, i64 vectors) const {
    RegisterTile tile{index, lanes_along(spec_, index, target_, width_), width_};
    if (!operation_.is_reduction(index))
      set_size(tile, index, fit_blocks(spec_, index, vectors * tile.lanes, tile.lanes));
    return tile;
  }

  void add_elementwise_tiles(int index) {
    // Several vectors are interleaved to hide their latency, as far as the registers hold their values.
    const OperationCounts& counts = formula_work_.term;
    const int room = estimate_.has_long_chain() ? 2 * registers_ : registers_ - 2;
    i64 vectors = interleaved_vectors;
    for (double left = counts.arithmetic; left > long_formula_operations && vectors > 1; left /= 2)
      vectors /= 2;
    while (vectors > 1 && std::max(counts.live, 1) * vectors > room) vectors /= 2;
    const int lanes = lanes_along(spec_, index, target_, width_);
    const i64 block = block_along(spec_, operation_.input_count, index);
    if (block != 0 && block <= most_tile_vectors * lanes) vectors = block / lanes;
    if (counts.arithmetic == 0 && spec_.sizes[index] <= most_tile_vectors * lanes)
      vectors = ceil_div(spec_.sizes[index], lanes);
    for (int number = 0; number < spec_.operand_count(); ++number) {
      const int across = spec_.operand(number).has_traffic() ? transposed_index(spec_, number, index) : -1;
      if (across < 0) continue;
      RegisterTile square = tile_along(index, 1);
      set_size(square, across, fit_blocks(spec_, across, std::min<i64>(spec_.sizes[across], lanes), 1));
      ranked_.push_back({square, 1});
      break;
    }
    ranked_.push_back({tile_along(index, vectors), 1});
    for (i64 other = 1; !rules_.has(Rule::InterleaveByLength) && other <= most_tile_vectors; other *= 2) {
      if (other != vectors && (other - 1) * lanes < spec_.sizes[index])
        ranked_.push_back({tile_along(index, other), 1});
    }
  }

  // The innermost and the longest index of each family, other than `lanes_index`.
  [[nodiscard]] std::vector<int> row_candidates(int lanes_index) const {
    std::vector<int> candidates;
    for (int index = 0; index < spec_.index_count(); ++index) {
      if (index == lanes_index || operation_.is_reduction(index) || spec_.sizes[index] == 1) continue;
      bool is_innermost = true;
      bool is_longest = true;
      for (int other = 0; other < spec_.index_count(); ++other) {
        if (other == index || other == lanes_index || operation_.is_reduction(other) ||
            readers_of(spec_, other) != readers_of(spec_, index))
          continue;
        is_innermost &= other < index || spec_.sizes[other] == 1;
        is_longest &= std::pair(spec_.sizes[other], other) < std::pair(spec_.sizes[index], index);
      }
      if (is_innermost || is_longest) candidates.push_back(index);
    }
    return candidates;
  }

  // Adds the tile with as many rows as fit, and enough accumulators to keep the ports busy; in the wide
  // space, also one with two thirds of those rows.
  void add_tallest(const RegisterTile& base, int rows_index, i64 most_rows,
                   std::vector<Ranked>& found) const {
    const double wanted = target_.core.latency_cycles * target_.core.arithmetic_per_cycle;
    const double steps = volume_of(spec_, operation_.reduction_indices) /
                         (operation_.is_reduction(base.lanes_index) ? base.lanes : 1);
    bool is_second = false;
    for (i64 rows = rows_index < 0 ? 1 : std::min(spec_.sizes[rows_index], most_rows); rows >= 1; --rows) {
      RegisterTile tile = base;
      if (rows_index >= 0)
        set_size(tile, rows_index,
                 fit_blocks(spec_, rows_index, even_size(spec_.sizes[rows_index], rows), 1));
      const double results = estimate_.loads_for(tile, ~operation_.reduction_indices);
      // The core overlaps short tiles by itself.
      const bool is_long = results * steps > waiting_operations && !operation_.is_nested();
      while (is_long && tile.accumulators * results < wanted && 4 * tile.accumulators <= steps)
        tile.accumulators *= 2;
      while (tile.accumulators > 1 && estimate_.registers_for(tile) > registers_) tile.accumulators /= 2;
      if (estimate_.registers_for(tile) > registers_) continue;
      found.push_back({tile, estimate_.cycles_for(tile)});
      if (rules_.has(Rule::TallestTiles) || std::exchange(is_second, true)) return;
      rows = (tile.size_of(rows_index) * 2 / 3) + 1;
    }
  }

  // Whether rows along `index` share an operand, or a value, whose vectors run along `lanes_index`.
  [[nodiscard]] bool shares_loads(int index, int lanes_index) const {
    const auto is_shared = [&](const SharedWork& shared) {
      return contains(shared.indices, lanes_index) && !contains(shared.indices, index);
    };
    return (readers_of(spec_, lanes_index) & ~readers_of(spec_, index)) != 0 ||
           std::ranges::any_of(formula_work_.shared, is_shared);
  }

  // A window's reduction index, and the parallel indices along which an operand's windows overlap.
  struct Window {
    int index = -1;
    int across = -1;  // That index's partner.
    int down = -1;    // The partner of the window index before it.
  };

  [[nodiscard]] Window innermost_window(int operand, int lanes_index) const {
    Window window;
    for (int index = 0; index < spec_.index_count(); ++index) {
      const int partner = operation_.is_reduction(index) ? window_partner(spec_, operand, index) : -1;
      if (partner >= 0 && partner != lanes_index && partner != window.across && spec_.sizes[partner] > 1)
        window = {index, partner, window.across};
    }
    return window;
  }

  // Where windows overlap, as in a depthwise convolution or a pooling, neighbouring results share loads. A
  // second row of them also shares the lines that come from the second level.
  void add_window_tiles(int lanes_index, const Window& window) {
    // Each input holds one window.
    i64 held = formula_work_.term.arithmetic > 1 ? 1 + formula_work_.term.live : 0;
    for (const Operand& operand : operation_.operands) {
      if (operand.is_in_term) held += contains(operand.indices, window.index) ? spec_.sizes[window.index] : 1;
    }
    for (const auto& [vectors, most_height] : window_shapes) {
      const i64 results = (registers_ / vectors) - held;
      const i64 height = window.down < 0 ? 1 : even_size(spec_.sizes[window.down], most_height);
      RegisterTile tile = tile_along(lanes_index, vectors);
      if (results / height < least_window_results || (vectors > 1 && spec_.sizes[lanes_index] <= tile.lanes))
        continue;
      const i64 width = even_size(spec_.sizes[window.across], results / height);
      tile.window_index = window.index;
      set_size(tile, window.down, fit_blocks(spec_, window.down, height, 1));
      set_size(tile, window.across, fit_blocks(spec_, window.across, width, 1));
      if (std::ranges::count(ranked_, tile, &Ranked::tile) == 0)
        ranked_.push_back({tile, estimate_.cycles_for(tile)});
    }
  }

  void add_window_tiles(int lanes_index) {
    for (int number = 0; number < operation_.input_count; ++number) {
      // An operand that lacks an index has more to gain from rows along that one.
      const IndexSet indices = spec_.operand(number).indices;
      if (volume_of(spec_, ~indices & ~operation_.reduction_indices) > 1) continue;
      const Window window = innermost_window(number, lanes_index);
      if (window.index >= 0 && spec_.sizes[window.index] <= most_taps)
        return add_window_tiles(lanes_index, window);
    }
  }

  [[nodiscard]] std::size_t shortlist_length(int lanes_index) const {
    if (!rules_.has(Rule::ShortlistTiles)) return wide_shortlist;
    if (volume_of(spec_) < most_small_points) return small_shortlist;
    return operation_.is_reduction(lanes_index) || ranked_.size() >= usual_shortlist ? 1 : usual_shortlist;
  }

  void add_reducing_tiles(int lanes_index) {
    std::vector<Ranked> found;
    const std::vector<int> rows = row_candidates(lanes_index);
    if (operation_.is_reduction(lanes_index)) {
      const RegisterTile base = tile_along(lanes_index, 1);
      if (rows.empty()) add_tallest(base, -1, 1, found);
      for (const int outer : rows) {
        add_tallest(base, outer, most_dot_rows, found);
        for (const int inner : rows) {
          if (inner <= outer || !shares_loads(inner, lanes_index) ||
              readers_of(spec_, inner) == readers_of(spec_, outer))
            continue;
          for (i64 columns = 2; columns <= std::min<i64>(spec_.sizes[inner], most_dot_columns); ++columns) {
            RegisterTile wide = base;
            set_size(wide, inner, fit_blocks(spec_, inner, columns, 1));
            add_tallest(wide, outer, most_dot_rows, found);
          }
        }
      }
    } else {
      const i64 all_vectors =
          ceil_div(spec_.sizes[lanes_index], lanes_along(spec_, lanes_index, target_, width_));
      for (i64 vectors = std::min(all_vectors, most_tile_vectors); vectors >= 1; --vectors) {
        const RegisterTile base = tile_along(lanes_index, vectors);
        const std::size_t before = found.size();
        for (const int index : rows) {
          if (shares_loads(index, lanes_index)) add_tallest(base, index, registers_, found);
        }
        if (found.size() == before) add_tallest(base, -1, 1, found);
      }
    }
    std::ranges::stable_sort(found, {}, &Ranked::cycles);
    const std::size_t most = shortlist_length(lanes_index);
    std::size_t kept = 0;
    for (const Ranked& ranked : found) {
      const bool is_known = std::ranges::any_of(ranked_, [&](const Ranked& other) {
        return other.tile.lanes_index == lanes_index && other.tile.sizes == ranked.tile.sizes;
      });
      if (!is_known && kept++ < most) ranked_.push_back(ranked);
    }
    if (!operation_.is_reduction(lanes_index) && !operation_.is_nested()) add_window_tiles(lanes_index);
  }

  const Spec& spec_;
  const Operation& operation_;
  const FormulaWork& formula_work_;
  const Target& target_;
  Rules rules_;
  int width_;
  int registers_;
  TileEstimate estimate_;
  std::vector<Ranked> ranked_;
};

}  // namespace

u64 readers_of(const Spec& spec, int index) {
  u64 readers = 0;
  for (int number = 0; number < std::min(spec.operation->input_count, 64); ++number) {
    const Operand& operand = spec.operand(number);
    if (operand.is_in_term && operand.role != Role::Counter && contains(operand.indices, index))
      readers |= u64{1} << number;
  }
  return readers;
}

int window_partner(const Spec& spec, int operand, int window_index) {
  if (!spec.operand(operand).is_in_term || spec.operand(operand).role == Role::Counter) return -1;
  for (const Access& access : spec.operand(operand).accesses) {
    if (access.terms.size() != 2 || access.coefficient_of(window_index) != 1) continue;
    const Term& other = access.terms[access.terms[0].index == window_index ? 1 : 0];
    if (!spec.operation->is_reduction(other.index) && other.coefficient > 0 &&
        other.coefficient < spec.sizes[window_index])
      return other.index;
  }
  return -1;
}

std::vector<RegisterTile> register_tiles_for(const Spec& spec, const FormulaWork& formula_work,
                                             const Target& target, Rules rules) {
  std::vector<RegisterTile> tiles = TileChooser(spec, formula_work, target, rules, 0).choose();
  // Subscripts are no vectors along an index that they do not depend on, which leaves room for more lanes.
  if (const Operation& operation = *spec.operation; operation.lane_bytes < operation.default_lane_bytes()) {
    std::vector<RegisterTile> wide =
        TileChooser(spec, formula_work, target, rules, vector_bytes_of(target.isa) / operation.lane_bytes)
            .choose();
    std::erase_if(wide, [&](const RegisterTile& tile) {
      return contains(operation.subscript_indices, tile.lanes_index) ||
             tile.lanes == lanes_along(spec, tile.lanes_index, target);
    });
    tiles.insert(tiles.begin(), wide.begin(), wide.end());
  }
  if (rules.has(Rule::NativeWidth) || vector_bytes_of(target.isa) == least_vector_bytes) return tiles;
  const int half = vector_bytes_of(target.isa) / spec.operation->default_lane_bytes() / 2;
  std::vector<RegisterTile> narrow = TileChooser(spec, formula_work, target, rules, half).choose();
  std::erase_if(narrow, [&](const RegisterTile& tile) {
    return tile.lanes == lanes_along(spec, tile.lanes_index, target);
  });
  narrow.resize(std::min(narrow.size(), half_width_shortlist));
  tiles.insert(tiles.end(), narrow.begin(), narrow.end());
  return tiles;
}

}  // namespace kirsch::core
