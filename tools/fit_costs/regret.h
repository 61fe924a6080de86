#pragma once

#include "fit_costs/timings_file.h"

namespace kirsch::core {

// Times the search's own answer against the wide space's schedules, on `count` matmuls, convolutions, einsums
// and reductions that no fit has seen. Prints each problem's regret, their mean and worst, and what each rule
// loses.
std::vector<TimedProblem> report_regret(const Target& target, int count, u64 seed, int threads);

}  // namespace kirsch::core
