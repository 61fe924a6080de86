#pragma once

#include "fit/problems.h"
#include "search/options.h"
#include "tune/workload.h"

namespace kirsch::core {

// Schedules of one problem, and how long a call of each took.
struct TimedProblem {
  FitProblem problem;
  std::vector<Schedule> schedules;
  std::vector<double> seconds;
};

struct Sampling {
  int runners_up = 0;
  u64 lifted_rules = 0;  // For those.
  int perturbations = 0;
};

// Schedules that are worth timing: the search's own first; its runners-up; and the answers under weights that
// are perturbed, with a few rules lifted at random, since those are what a refit might pick.
std::vector<Schedule> schedules_to_time(const Schedule& start, Sampling sampling,
                                        const SearchOptions& options);

// What the chain of a schedule, which may be for another target, makes of `start`.
Schedule replayed_on(const Schedule& start, const Schedule& other);

// A call of each schedule on the workload's tensors, whose result has been checked.
std::vector<std::function<void()>> checked_calls(const std::vector<Schedule>& schedules, Workload& workload);

// Checks and times such schedules for at most about `most_seconds`.
TimedProblem time_problem(const FitProblem& problem, const Target& target, double most_seconds,
                          const SearchOptions& options);

}  // namespace kirsch::core
