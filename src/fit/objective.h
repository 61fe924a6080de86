#pragma once

#include <span>

#include "fit/timings.h"

namespace kirsch::core {

// The natural logarithm of each timed schedule's cost on `target`, problem after problem.
std::vector<double> log_costs(const Target& target, std::span<const TimedProblem> problems);

// How well costs rank the schedules that were timed.
struct Score {
  double mean_regret = 0;  // The share by which the cheapest ran longer than the fastest; a geometric mean.
  double worst_regret = 0;
  double spread = 0;  // The typical error of a cost, as a share, within its problem.
};
Score score_of(std::span<const double> costs, std::span<const TimedProblem> problems);

// What a fit lowers, as a mean over the problems: a smooth regret; the spread, so that the schedules which
// were not timed are ranked well too; and a little of the error in scale, so that costs stay cycles. If
// `slopes` is not empty, it gets the derivative by each log cost.
double loss_of(std::span<const double> costs, std::span<const TimedProblem> problems,
               double cycles_per_second, std::span<double> slopes = {});

}  // namespace kirsch::core
