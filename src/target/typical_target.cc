// The build embeds the target files in fits/. They are never destroyed, since other threads may compile while
// the process exits.
#include "fitted_targets.h"
#include "target/target_file.h"

namespace kirsch::core {
namespace {

const Target& fitted_target(Fit fit) {
  if (fit == Fit::Zen3) {
    static const auto* const zen3 =
        new Target(parse_target_file(zen3_target_file, "fits/zen3.json", unfitted_target));
    return *zen3;
  }
  static const auto* const icelake =
      new Target(parse_target_file(icelake_target_file, "fits/icelake.json", unfitted_target));
  return *icelake;
}

}  // namespace

Target typical_target(Isa isa, Fit fit) {
  const Target& fitted = fitted_target(fit);
  Target target = unfitted_target(isa, fit);
  for (int level = l2_level; level <= memory_level; ++level) {
    target.levels[level].line_cost = fitted.levels[level].line_cost;
    target.levels[level].run_cycles = fitted.levels[level].run_cycles;
  }
  const double narrow_divide_cycles = target.core.divide_cycles;
  target.core = fitted.core;
  // A divider's time follows the vector's width.
  if (fitted.isa == Isa::Avx512 && isa != Isa::Avx512) target.core.divide_cycles = narrow_divide_cycles;
  target.weights = fitted.weights;
  return target;
}

}  // namespace kirsch::core
