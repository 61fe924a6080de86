#pragma once

#include "fit/objective.h"

namespace kirsch::core {

struct FitOptions {
  double seconds = 0;
  int threads = 1;
  double cycles_per_second = 0;
  std::function<void(double)> progress;  // Is given the fraction done, and may throw to stop.
  std::vector<ProblemKind> kinds;        // They take turns. None stands for the usual mix.
  u64 first_seed = 0;
};

struct Fitting {
  Target target;
  std::vector<TimedProblem> problems;
};

// Seeds from here on are never fitted to.
constexpr u64 first_unseen_seed = u64{1} << 33;

// Fits a CPU target's parameters to this machine, in about `seconds`. A search finds a model's errors, so
// there are several rounds: each times what the model so far would pick on new problems, and fits to all that
// has been timed.
Fitting fit_to_machine(const Target& start, const FitOptions& options);

}  // namespace kirsch::core
