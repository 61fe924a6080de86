#include "fit/timings.h"

#include <algorithm>

#include "code/bind.h"
#include "cpu/space/rules.h"
#include "fit/parameters.h"
#include "fit/turns.h"
#include "schedule/alternatives.h"
#include "schedule/search.h"
#include "schedule/table.h"
#include "steps/steps_of.h"

namespace kirsch::core {
namespace {

constexpr Sampling fitted_sampling = {12, rule_bit(Rule::ShortlistTiles), 28};
constexpr double perturbation_spread = 0.9;
// A problem is timed for this many calls, at a typical clock, and for no less than some rounds of each
// schedule.
constexpr double timed_calls = 600;
constexpr double typical_cycles_per_second = 3e9;
constexpr double least_timed_seconds = 0.5;
// For a few elements of each result.
constexpr double checking_seconds = 2e-4;

}  // namespace

Schedule replayed_on(const Schedule& start, const Schedule& other) {
  return apply_steps(start, steps_of(other));
}

std::vector<Schedule> schedules_to_time(const Schedule& start, Sampling sampling,
                                        const SearchOptions& options) {
  std::vector<Schedule> schedules =
      search_alternatives(start, sampling.runners_up + 1, sampling.lifted_rules, options);
  ImplSet known;
  for (const Schedule& schedule : schedules) known.insert(schedule.root);
  for (int number = 0; number < sampling.perturbations; ++number) {
    const u64 seed = mix_hash(start.root->hash, number);
    Schedule other = start;
    other.target = std::make_shared<const Target>(perturbed(*start.target, seed, perturbation_spread));
    SearchOptions space = options;
    space.lifted_rules =
        mix_hash(seed, 1) & mix_hash(seed, 2) & (number % 2 == 0 ? mix_hash(seed, 3) : all_rules);
    Schedule answer = replayed_on(start, search(other, space));
    if (known.insert(answer.root).second) schedules.push_back(std::move(answer));
  }
  return schedules;
}

std::vector<std::function<void()>> checked_calls(const std::vector<Schedule>& schedules, Workload& workload) {
  workload.generate_inputs();
  std::vector<std::function<void()>> calls;
  for (const Schedule& schedule : schedules) {
    workload.spoil_outputs();
    calls.emplace_back(bind_schedule(schedule, workload.addresses()))();
    workload.check_outputs(checking_seconds).throw_if_wrong(schedule);
  }
  return calls;
}

TimedProblem time_problem(const FitProblem& problem, const Target& target, double most_seconds,
                          const SearchOptions& options) {
  std::vector<Schedule> schedules = schedules_to_time(start_of(problem, target), fitted_sampling, options);
  const double call_seconds = static_cast<double>(summarize(schedules[0]).cost) / typical_cycles_per_second;
  const double seconds = std::min(std::max(timed_calls * call_seconds, least_timed_seconds), most_seconds);
  Workload workload(*schedules[0].graph);
  std::vector<double> times = time_in_turns(checked_calls(schedules, workload), seconds, options.poll);
  return {problem, std::move(schedules), std::move(times)};
}

}  // namespace kirsch::core
