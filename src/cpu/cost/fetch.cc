#include "cpu/cost/fetch.h"

#include <algorithm>
#include <array>

namespace kirsch::core {

// A reduction's output is mostly written back while the next tile is computed.
double write_factor_of(const Spec& spec, int operand, const Target& target) {
  if (!spec.operand(operand).is_output()) return 1;
  return spec.has_reduction() ? target.weights.reduced_write_factor : target.core.write_factor;
}

double fetch_cycles(const Spec& spec, int operand, const Footprint& tile, Residence from,
                    const Target& target) {
  const Level& source = target.levels[from.level];
  const double written_factor =
      spec.has_reduction() ? target.weights.reduced_run_factor : target.weights.written_run_factor;
  const double run_factor = from.level == l2_level ? target.weights.l2_run_factor
                            : spec.operand(operand).is_output() && from.level >= l3_level ? written_factor
                                                                                          : 1;
  return (tile.lines * source.line_cost * write_factor_of(spec, operand, target)) +
         (from.is_followed ? 0 : tile.runs * run_factor * source.run_cycles);
}

double exposed_share(int level, const Weights& weights) {
  return std::array{0.0, 0.0, weights.exposed_l2, weights.exposed_l3, weights.exposed_memory}.at(level);
}

double pages_of(const Footprint& tile, const Target& target) {
  const i64 spacing = std::max(tile.run_bytes, std::min<i64>(tile.run_stride_bytes, target.page_bytes));
  return tile.runs * static_cast<double>(spacing) / target.page_bytes;
}

}  // namespace kirsch::core
