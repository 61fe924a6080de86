#include "fit/timings.h"

#include <algorithm>

#include "code/bind.h"
#include "fit/parameters.h"
#include "schedule/alternatives.h"
#include "schedule/table.h"
#include "steps/steps_of.h"

namespace kirsch::core {
namespace {

constexpr int fitted_runners_up = 12;
constexpr int fitted_perturbations = 28;
constexpr double perturbation_spread = 0.9;
// A problem is timed for this many calls, at a typical clock, and for no less than some rounds of each
// schedule.
constexpr double timed_calls = 600;
constexpr double typical_cycles_per_second = 3e9;
constexpr double least_timed_seconds = 0.6;

}  // namespace

Schedule replayed_on(const Schedule& start, const Schedule& other) {
  return apply_steps(start, steps_of(other));
}

std::vector<Schedule> schedules_to_time(const Schedule& start, int runners_up, int perturbations,
                                        const SearchOptions& options) {
  std::vector<Schedule> schedules = search_alternatives(start, runners_up + 1, options);
  ImplSet known;
  for (const Schedule& schedule : schedules) known.insert(schedule.root);
  for (int number = 0; number < perturbations; ++number) {
    Schedule other = start;
    other.target = std::make_shared<const Target>(
        perturbed(*start.target, mix_hash(start.root->hash, number), perturbation_spread));
    SearchOptions space = options;
    space.lifted_rules = number % 2 == 0 ? 0 : all_rules;
    Schedule answer = replayed_on(start, search(other, space));
    if (known.insert(answer.root).second) schedules.push_back(std::move(answer));
  }
  return schedules;
}

TimedProblem time_problem(const FitProblem& problem, const Target& target, double most_seconds,
                          const SearchOptions& options) {
  std::vector<Schedule> schedules =
      schedules_to_time(start_of(problem, target), fitted_runners_up, fitted_perturbations, options);
  const double call_seconds = static_cast<double>(summarize(schedules[0]).cost) / typical_cycles_per_second;
  const double seconds = std::min(std::max(timed_calls * call_seconds, least_timed_seconds), most_seconds);
  TimedProblem timed{problem};
  for (const Candidate& candidate :
       race_schedules(std::move(schedules), bind_schedule, {.budget_seconds = seconds, .search = options})
           .candidates) {
    timed.schedules.push_back(candidate.schedule);
    timed.seconds.push_back(candidate.seconds);
  }
  return timed;
}

}  // namespace kirsch::core
