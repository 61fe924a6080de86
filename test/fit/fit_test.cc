#include <gmock/gmock.h>
#include <cmath>

#include "fit/fit.h"
#include "fit/parameters.h"
#include "fit/solver.h"
#include "fit/turns.h"
#include "schedule/table.h"
#include "target/host.h"
#include "target/target_file.h"

namespace kirsch::core {
namespace {

// Timings from a machine that is exactly some model.
std::vector<TimedProblem> timings_on(const Target& machine, const Target& start, u64 first_seed) {
  std::vector<TimedProblem> problems;
  for (u64 seed = first_seed; seed < first_seed + 32; ++seed) {
    TimedProblem& timed =
        problems.emplace_back(TimedProblem{draw_problem(static_cast<ProblemKind>(seed % 4), seed, 1)});
    timed.schedules = schedules_to_time(start_of(timed.problem, start), {4, 0, 10}, {});
    for (const double cost : log_costs(machine, {&timed, 1})) timed.seconds.push_back(std::exp(cost) / 1e9);
  }
  return problems;
}

TEST(Fit, LearnsAModelFromNothingAndRanksUnseenProblems) {
  const Target start = unfitted_target(Isa::Avx2, Fit::Zen3);
  const Target machine = typical_target(Isa::Avx2, Fit::Zen3);
  const Target fitted = fit_parameters(start, start, timings_on(machine, start, 0),
                                       {.cycles_per_second = 1e9, .most_steps = 6});
  const std::vector<TimedProblem> unseen = timings_on(machine, start, first_unseen_seed);
  const Score before = score_of(log_costs(start, unseen), unseen);
  const Score after = score_of(log_costs(fitted, unseen), unseen);
  EXPECT_LT(after.spread, before.spread / 2);
  EXPECT_LE(after.mean_regret, before.mean_regret);
  EXPECT_EQ(parse_target_file(print_target_file(fitted), "fitted.json"), fitted);
}

TEST(Fit, ScoresTheCheapestAgainstTheFastest) {
  const std::vector<TimedProblem> problems = {{.seconds = {1.21, 1, 3}}, {.seconds = {2, 5}}};
  const Score score = score_of(std::vector{0.0, 0.1, 0.2, 7.0, 8.0}, problems);
  EXPECT_NEAR(score.mean_regret, 0.1, 1e-9);
  EXPECT_NEAR(score.worst_regret, 0.21, 1e-9);
}

TEST(Fit, HasTheTrueSlopesOfItsLoss) {
  const std::vector<TimedProblem> problems = {{.seconds = {1.21, 1, 3}}, {.seconds = {2, 2.1}}};
  const std::vector<double> costs = {0.1, 0.11, 0.5, 0.9, 0.88};
  std::vector<double> slopes(costs.size());
  const double loss = loss_of(costs, problems, 1, slopes);
  for (std::size_t n = 0; n < costs.size(); ++n) {
    std::vector<double> nearby = costs;
    nearby[n] += 1e-7;
    EXPECT_NEAR((loss_of(nearby, problems, 1) - loss) / 1e-7, slopes[n], 1e-3) << n;
  }
}

TEST(Turns, SeeThroughAMachineWhoseSpeedDrifts) {
  // The last contender has most of its turns while the machine runs at half speed.
  std::vector<Turn> turns;
  for (int pass = 0; pass < 9; ++pass) {
    for (std::size_t contender = 0; contender < 6; ++contender) {
      const bool is_slow = pass >= 6;
      if (contender < 5 || is_slow || pass == 0)
        turns.push_back({contender, (is_slow ? 2 : 1) * (1 + (0.1 * static_cast<double>(contender)))});
    }
  }
  const std::vector<double> times = times_from(turns, 6);
  EXPECT_NEAR(times[5] / times[0], 1.5, 1e-9);
}

TEST(Fit, TimesThisMachineAndStopsWhenAsked) {
  const Target start = host_target(host_isa());
  FitOptions options{.seconds = 0.01, .cycles_per_second = 3e9};
  const Fitting fitting = fit_to_machine(start, options);
  ASSERT_FALSE(fitting.problems.empty());
  EXPECT_THAT(fitting.problems[0].seconds,
              testing::AllOf(testing::Not(testing::IsEmpty()), testing::Each(testing::Gt(0))));
  options.progress = [](double /*fraction*/) { refuse("stop"); };
  EXPECT_THAT([&] { fit_to_machine(start, options); }, testing::ThrowsMessage<Error>(testing::StrEq("stop")));
}

}  // namespace
}  // namespace kirsch::core
