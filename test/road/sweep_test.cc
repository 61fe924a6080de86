// Random programs with borders, ranges, recurrences and scatters.
#include <fmt/format.h>

#include <algorithm>

#include "road/road.h"
#include "support/bochs.h"

namespace kirsch::core {
namespace {

class Sweeps : public Road {
 protected:
  // For some steps, the least percentage of the trials that must take them.
  using Shares = std::map<std::string, i64>;

  // Steps that are drawn are counted apart from those that a last `search()` adds.
  static void run_sweeps(Scheduling scheduling, i64 count, double dynamic_chance, const Shares& shares) {
    const std::vector<Trial> trials =
        run_random_trials(scheduling, count, dynamic_chance, random_sweep_trial);
    if (HasFailure() || is_in_bochs()) return;
    const bool is_drawn = scheduling != Scheduling::Searched && scheduling != Scheduling::Completed;
    for (const auto& share : shares) {
      const i64 takers = std::ranges::count_if(trials, [&](const Trial& trial) {
        return (is_drawn ? trial.chain : trial.taken).find(share.first) != std::string::npos;
      });
      RecordProperty(share.first, static_cast<int>(takers));
      EXPECT_GE(100 * takers, share.second * std::ssize(trials)) << share.first;
    }
  }

  const Shares searched_ = {{"expose(", 10}, {"regions(", 2}, {"recur(", 15}, {"scatter(", 1}};
  const Shares drawn_ = {{"expose(", 10}, {"regions(", 5},     {"sweep(", 15},
                         {"recur()", 8},  {"recur(steps=", 2}, {"scatter(", 3}};
  const Shares recurring_ = {{"recur(", 15}};
};

TEST_F(Sweeps, Searched) { run_sweeps(Scheduling::Searched, 500, 0, searched_); }
TEST_F(Sweeps, Naive) { run_sweeps(Scheduling::Completed, 150, 0, recurring_); }
TEST_F(Sweeps, Random) { run_sweeps(Scheduling::Random, 700, 0, drawn_); }
TEST_F(Sweeps, RandomOnToy) { run_sweeps(Scheduling::RandomOnToy, 200, 0, drawn_); }
TEST_F(Sweeps, RunnersUp) { run_sweeps(Scheduling::RunnerUp, 40, 0, recurring_); }
TEST_F(Sweeps, Mutated) { run_sweeps(Scheduling::Mutated, 80, 0, recurring_); }

TEST_F(Sweeps, SearchedWithRunTimeSizes) { run_sweeps(Scheduling::Searched, 300, 0.6, searched_); }
TEST_F(Sweeps, NaiveWithRunTimeSizes) { run_sweeps(Scheduling::Completed, 100, 0.6, recurring_); }
TEST_F(Sweeps, RandomWithRunTimeSizes) { run_sweeps(Scheduling::Random, 300, 0.6, drawn_); }
TEST_F(Sweeps, RandomOnToyWithRunTimeSizes) { run_sweeps(Scheduling::RandomOnToy, 150, 0.6, drawn_); }
TEST_F(Sweeps, RunnersUpWithRunTimeSizes) { run_sweeps(Scheduling::RunnerUp, 30, 0.6, recurring_); }
TEST_F(Sweeps, MutatedWithRunTimeSizes) { run_sweeps(Scheduling::Mutated, 60, 0.6, recurring_); }

TEST_F(Sweeps, OnlineSoftmaxes) {
  i64 left = affordable_seeds(60) * test_scale();
  for (u64 seed = first_test_seed(); left > 0 && !HasFailure(); ++seed) {
    Trial trial = random_sweep_trial(seed, Scheduling::Random, seed % 2 == 0 ? 0 : 0.6);
    if (trial.source.find("let total") == std::string::npos) continue;
    --left;
    Random random(seed);
    const i64 keys = random.pick({1, 2, 5, 16});
    trial.chain = fmt::format(R"(sweep("total", j={}).{}())", keys, random.pick({"search", "complete"}));
    expect_right(trial);
  }
}

}  // namespace
}  // namespace kirsch::core
