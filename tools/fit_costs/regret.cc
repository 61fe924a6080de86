#include "fit_costs/regret.h"

#include <algorithm>
#include <cmath>

#include "cpu/space/rules.h"
#include "fit/fit.h"
#include "fit/turns.h"
#include "schedule/search.h"
#include "schedule/table.h"
#include "steps/steps_of.h"
#include "tune/timer.h"

namespace kirsch::core {
namespace {

constexpr std::array judged_kinds = {ProblemKind::Matmul, ProblemKind::Convolution, ProblemKind::Einsum,
                                     ProblemKind::Reduction};
constexpr Sampling judged_sampling = {64, all_rules, 32};
// Enough for several rounds of each schedule.
constexpr double judged_cycles_per_second = 1.5e6;
constexpr double least_judged_seconds = 2;
constexpr double most_judged_seconds = 8;
constexpr std::size_t confirming_rounds = 41;
constexpr double confirming_round_seconds = 2e-3;

// The timed ratios of the answer with a rule lifted to the usual answer, where the two differ.
using RuleRatios = std::array<std::vector<double>, rule_table.size() + 1>;

double judge(const FitProblem& problem, const Target& target, RuleRatios& ratios, TimedProblem& timed) {
  const Schedule start = start_of(problem, target);
  std::vector<Schedule> schedules = schedules_to_time(start, judged_sampling, {});
  std::vector<Impl> lifted_answers;
  for (std::size_t rule = 0; rule < ratios.size(); ++rule) {
    const Schedule answer = replayed_on(
        start, search(start, {.lifted_rules = rule < rule_table.size() ? u64{1} << rule : all_rules}));
    lifted_answers.push_back(answer.root);
    if (std::ranges::none_of(schedules,
                             [&](const Schedule& known) { return SameImpl()(known.root, answer.root); }))
      schedules.insert(schedules.begin() + 1, answer);
  }
  const double seconds =
      std::clamp(static_cast<double>(summarize(schedules[0]).cost) / judged_cycles_per_second,
                 least_judged_seconds, most_judged_seconds);
  Workload workload(*start.graph);
  const std::vector<std::function<void()>> calls = checked_calls(schedules, workload);
  timed.seconds = time_in_turns(calls, seconds, {});
  timed.schedules = std::move(schedules);
  for (std::size_t n = 1; n < calls.size(); ++n) {
    for (std::size_t rule = 0; rule < ratios.size(); ++rule) {
      if (SameImpl()(timed.schedules[n].root, lifted_answers[rule]))
        ratios.at(rule).push_back(timed.seconds[n] / timed.seconds[0]);
    }
  }
  // The least of many noisy times flatters, so the fastest is timed afresh beside the search's own.
  const std::size_t fastest = std::ranges::min_element(timed.seconds) - timed.seconds.begin();
  if (fastest == 0) return 1;
  std::array<Timer, 2> pair = {Timer(calls[0], confirming_round_seconds),
                               Timer(calls[fastest], confirming_round_seconds)};
  std::vector<double> confirmed(confirming_rounds);
  for (double& ratio : confirmed) ratio = pair[0].round() / pair[1].round();
  return std::max(median_of(confirmed), 1.0);
}

double mean_ratio(const std::vector<double>& ratios, int count) {
  double sum = 0;
  for (const double ratio : ratios) sum += std::log(ratio);
  return std::exp(sum / count);
}

std::string on_one_line(std::string source) {
  std::ranges::replace(source, '\n', ' ');
  return source;
}

}  // namespace

std::vector<TimedProblem> report_regret(const Target& target, int count, u64 seed, int threads) {
  RuleRatios by_rule;
  std::vector<double> ratios;
  std::vector<TimedProblem> problems;
  fmt::print("regret  timed  threads  problem\n");
  for (int number = 0; number < count; ++number) {
    const FitProblem problem = draw_problem(judged_kinds.at(number % judged_kinds.size()),
                                            first_unseen_seed + (seed << 16) + number, threads);
    ratios.push_back(judge(problem, target, by_rule, problems.emplace_back(TimedProblem{problem})));
    fmt::print("{:5.1f}%  {:5}  {:7}  {}\n", 100 * (ratios.back() - 1), problems.back().seconds.size(),
               problem.threads, on_one_line(problem.source));
    std::fflush(stdout);
  }
  fmt::print("\n{:<24} {:>13} {:>10} {:>10}\n", "rule lifted", "other answers", "mean gain", "best gain");
  for (std::size_t rule = 0; rule < by_rule.size(); ++rule) {
    const std::vector<double>& changed = by_rule.at(rule);
    fmt::print("{:<24} {:>13} {:>9.1f}% {:>9.1f}%  {}\n",
               rule < rule_table.size() ? rule_table.at(rule).name : "all", changed.size(),
               100 * ((1 / mean_ratio(changed, count)) - 1),
               changed.empty() ? 0 : 100 * ((1 / std::ranges::min(changed)) - 1),
               rule < rule_table.size() ? rule_table.at(rule).reason : "");
  }
  fmt::print(
      "\nOn {} unseen problems, the search's answer runs {:.1f}% longer than the best timed (geometric "
      "mean), and {:.1f}% at worst.\n",
      count, 100 * (mean_ratio(ratios, count) - 1), 100 * (std::ranges::max(ratios) - 1));
  return problems;
}

}  // namespace kirsch::core
