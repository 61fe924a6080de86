// The build embeds the target files in fits/. They are never destroyed, since other threads may compile while
// the process exits.
#include <array>

#include "base/lazy.h"
#include "fitted_targets.h"
#include "target/target_file.h"

namespace kirsch::core {
namespace {

const Target& fitted_target(Fit fit) {
  static const auto* const targets = new std::array<Lazy<Target>, 3>;
  return targets->at(static_cast<std::size_t>(fit)).get([fit] {
    const std::array files = {icelake_target_file, zen3_target_file, zen5_target_file};
    return parse_target_file(files.at(static_cast<std::size_t>(fit)),
                             fmt::format("fits/{}.json", name_of(fit)), unfitted_target);
  });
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
  // On Ice Lake, a divider's time follows the vector's width.
  if (fit == Fit::IceLake && isa != Isa::Avx512) target.core.divide_cycles = narrow_divide_cycles;
  target.weights = fitted.weights;
  return target;
}

}  // namespace kirsch::core
