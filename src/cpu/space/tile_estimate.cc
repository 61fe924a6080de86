#include "cpu/space/tile_estimate.h"

#include <cmath>

#include "cpu/cost/core_work.h"
#include "cpu/space/register_tiles.h"
#include "spec/conversion.h"

namespace kirsch::core {
namespace {

// A chain of this many operations gains more from interleaving than it loses to a few spills.
constexpr double long_chain_operations = 12;

// The cycles to fold one result's lanes, to store a vector that is not contiguous, and to
// add each further accumulator.
constexpr double folding_cycles = 4;
constexpr double scattering_cycles = 5;
constexpr double accumulator_share = 0.2;

}  // namespace

bool TileEstimate::has_long_chain() const {
  return formula_work_.term.depth >= long_chain_operations && operation_.lane_bytes >= 4;
}

double TileEstimate::registers_for(const RegisterTile& tile) const {
  int outer = -1;
  double total = tile.accumulators;
  for (const auto [index, size] : tile.sizes) {
    if (outer < 0 && index != tile.lanes_index) outer = index;
    total *= static_cast<double>(index == tile.lanes_index ? ceil_div(size, tile.lanes) : size);
  }
  for (int number = 0; number < operation_.input_count; ++number) {
    const Operand& operand = spec_.operand(number);
    if (!operand.is_in_term || operand.role == Role::Counter) continue;
    const auto* shared = std::ranges::find(formula_work_.shared, number, &SharedWork::operand);
    // The words of a row's broadcast operand are each dropped before the next is loaded.
    const bool is_passing = operand.is_twin && !contains(operand.indices, tile.lanes_index) &&
                            operation_.plan().levels.back().size() > 1;
    total += (is_passing                             ? 0
              : shared == formula_work_.shared.end() ? 1
                                                     : shared->values) *
             loads_for(tile, operand.indices & (outer < 0 ? ~IndexSet{0} : ~index_bit(outer)));
  }
  const double row = loads_for(tile, index_bit(tile.lanes_index));
  const double spilled = has_long_chain() ? vector_registers_of(target_.isa) : 0;
  return total +
         (formula_work_.term.live > 0 ? std::max((row * (formula_work_.term.live - 1)) - spilled, 1.0) : 0) +
         (formula_work_.term.arithmetic > 1 ? 1 : 0);
}

double TileEstimate::loads_for(const RegisterTile& tile, IndexSet indices) const {
  double loads = operation_.is_reduction(tile.lanes_index) && contains(indices, tile.lanes_index)
                     ? tile.accumulators
                     : 1;
  for (const auto [index, size] : tile.sizes) {
    if (contains(indices, index))
      loads *= static_cast<double>(index == tile.lanes_index ? ceil_div(size, tile.lanes) : size);
  }
  return loads;
}

double TileEstimate::transposing_cycles(const RegisterTile& tile) const {
  double vectors = 0;
  for (int number = 0; number < operation_.input_count; ++number) {
    const Operand& operand = spec_.operand(number);
    if (operand.is_in_term && operand.has_traffic() && operand.role != Role::Constant &&
        contains(operand.indices, tile.lanes_index) && !is_unit_stride(spec_, number, tile.lanes_index))
      vectors += volume_of(spec_, operand.indices) / tile.lanes;
  }
  return scattering_cycles * vectors;
}

double TileEstimate::cycles_for(const RegisterTile& tile) const {
  const CoreCosts& core = target_.core;
  const bool is_dot = operation_.is_reduction(tile.lanes_index);
  const auto length = static_cast<double>(spec_.sizes[tile.lanes_index]);
  const double vectors = volume_of(spec_) / length * std::ceil(length / tile.lanes);
  const auto tiles_along = [&](IndexSet indices) {
    double tiles = 1;
    for (const auto [index, size] : tile.sizes) {
      if (!contains(indices, index)) continue;
      const i64 extent =
          index == tile.lanes_index ? ceil_div(spec_.sizes[index], tile.lanes) : spec_.sizes[index];
      tiles *= static_cast<double>(ceil_div(spec_.sizes[index], size)) / static_cast<double>(extent);
    }
    return tiles;
  };
  const IndexSet sliding = sliding_indices(operation_) & ~operation_.reduction_indices;
  double loads = 0;
  double lines = 0;
  for (const Operand& operand : operation_.operands) {
    if (!operand.is_in_term) continue;
    const double taps = contains(operand.indices, tile.window_index) && (operand.indices & sliding) != 0
                            ? static_cast<double>(spec_.sizes[tile.window_index])
                            : 1;
    const double count = vectors * tiles_along(~operand.indices) / std::sqrt(taps);
    loads += count;
    lines += count * bytes_of(operand.type) * (contains(operand.indices, tile.lanes_index) ? tile.lanes : 1) /
             target_.line;
  }
  double arithmetic = vectors * formula_work_.term.arithmetic;
  double divides = 0;
  for (const SharedWork& shared : formula_work_.shared) {
    if (conversion_of(operation_, shared.operand) != nullptr) continue;
    arithmetic += vectors * tiles_along(~shared.indices) * shared.arithmetic;
    divides += vectors * tiles_along(~shared.indices) * shared.divides;
  }
  const double chain = vectors * tiles_along(~IndexSet{0}) * core.latency_cycles / tile.accumulators;
  const double ports =
      std::max({arithmetic / core.arithmetic_per_cycle, loads / core.loads_per_cycle, chain,
                divides * core.divide_cycles, (arithmetic + loads) / core.instructions_per_cycle});
  const double results = volume_of(spec_, ~operation_.reduction_indices);
  const bool is_stored_plainly = is_unit_stride(spec_, operation_.input_count, tile.lanes_index);
  const double finishing = is_dot ? folding_cycles * results
                                  : (is_stored_plainly ? 1 : scattering_cycles) * results / length *
                                        std::ceil(length / tile.lanes);
  const double row = loads_for(tile, index_bit(tile.lanes_index));
  return ports + (vectors / row * stall_cycles(formula_work_.term, row, target_)) +
         (load_overhead_cycles(spec_, tile.lanes, target_) * loads) +
         (target_.weights.exposed_l2 * target_.levels[l2_level].line_cost * lines) +
         (finishing * (1 + (accumulator_share * tile.accumulators))) + transposing_cycles(tile);
}

}  // namespace kirsch::core
