#include "cpu/cost/forking.h"

#include <algorithm>

#include "spec/footprint.h"
#include "target/thread_speeds.h"

namespace kirsch::core {
namespace {

// Threads that all read from memory share its bandwidth.
double contention_cycles(const Spec& spec, const Residences& residences, int threads,
                         const FormulaWork& formula_work, const Target& target) {
  double lines = 0;
  for (int number = 0; number < spec.operand_count(); ++number) {
    if (residences[number].level == memory_level) lines += footprint_of(spec, number, target.line).lines;
  }
  const double alone =
      std::max(arithmetic_cycles(spec, formula_work, target), lines * target.levels[memory_level].line_cost);
  return std::max(0.0, (lines * target.core.shared_line_cycles) - (alone / threads));
}

// Where threads share an output's rows, the lines at each cut, and those that the hardware fetches past it,
// go back and forth between their caches.
double sharing_cycles(const Spec& spec, const Loop& loop, const Target& target) {
  if (loop.partial_result_bytes != 0) return 0;
  Spec share = spec;
  for (const Cut& cut : loop.cuts) narrow_to_run(share, cut, 0, loop.runs_of(cut).front());
  double cuts = 0;
  for (int number = spec.operation->input_count; number < spec.operand_count(); ++number) {
    const Footprint part = footprint_of(share, number, target.line);
    if (part.run_bytes < footprint_of(spec, number, target.line).run_bytes) cuts += part.runs - 1;
  }
  return cuts * target.weights.shared_row_cycles;
}

}  // namespace

double forking_cycles(const Spec& spec, const Residences& residences, const Loop& loop,
                      const FormulaWork& formula_work, const Target& target) {
  return fork_cycles_of(loop.threads, target) +
         contention_cycles(spec, residences, loop.threads, formula_work, target) +
         sharing_cycles(spec, loop, target);
}

}  // namespace kirsch::core
