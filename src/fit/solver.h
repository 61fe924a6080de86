#pragma once

#include <functional>

#include "fit/objective.h"

namespace kirsch::core {

struct SolverOptions {
  double cycles_per_second = 0;
  int most_steps = 30;
  // Called between the parts of a step. The fit ends with the best so far when it says false.
  std::function<bool()> may_go_on = [] { return true; };
};

// `start` with the parameters that best rank the timed schedules. Where the timings say little, they stay
// near those of `prior`.
Target fit_parameters(Target start, Target prior, std::span<const TimedProblem> problems,
                      const SolverOptions& options);

}  // namespace kirsch::core
