#pragma once

#include "fit/problems.h"
#include "tune/tune.h"

namespace kirsch::core {

// Schedules of one problem, and how long a call of each took.
struct TimedProblem {
  FitProblem problem;
  std::vector<Schedule> schedules;
  std::vector<double> seconds;
};

// Schedules that are worth timing: the search's own first; its runners-up from the wide space; and the
// answers, in the usual and the wide space, under weights that are perturbed, since those are what a refit
// might pick.
std::vector<Schedule> schedules_to_time(const Schedule& start, int runners_up, int perturbations,
                                        const SearchOptions& options);

// What the chain of a schedule, which may be for another target, makes of `start`.
Schedule replayed_on(const Schedule& start, const Schedule& other);

// Checks and times such schedules for at most about `most_seconds`.
TimedProblem time_problem(const FitProblem& problem, const Target& target, double most_seconds,
                          const SearchOptions& options);

}  // namespace kirsch::core
