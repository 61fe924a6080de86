// Random programs that start with arrange().
#include <algorithm>

#include "road/road.h"
#include "support/network_program.h"

namespace kirsch::core {
namespace {

Trial arranged(Trial trial) {
  trial.chain = Random(trial.seed)
                    .pick<std::string>({"arrange().search()", "arrange().search()", "arrange().complete()"});
  return trial;
}

Trial random_network_trial(u64 seed, Scheduling scheduling, double dynamic_chance) {
  Trial trial = random_trial(seed, scheduling);
  Random random(seed);
  trial.source = random_network(random, random.chance(dynamic_chance));
  trial.data = Data::SmallIntegers;
  trial.may_fail_checks = false;
  return trial;
}

class Arranged : public Road {};

TEST_F(Arranged, NetworksAreSearchedSo) {
  const std::vector<Trial> trials = run_random_trials(Scheduling::Searched, 80, 0.3, random_network_trial);
  const auto is_arranged = [](const Trial& trial) { return trial.taken.starts_with("arrange()"); };
  EXPECT_GE(3 * std::ranges::count_if(trials, is_arranged), std::ssize(trials));
}

TEST_F(Arranged, Networks) {
  run_random_trials(Scheduling::Random, 60, 0.3, [](u64 seed, Scheduling how, double chance) {
    return arranged(random_network_trial(seed, how, chance));
  });
}

TEST_F(Arranged, AnyProgram) {
  run_random_trials(Scheduling::Random, 450, 0.3, [](u64 seed, Scheduling how, double chance) {
    return arranged(
        std::array{random_trial, random_narrow_trial, random_sweep_trial}.at(seed % 3)(seed, how, chance));
  });
}

}  // namespace
}  // namespace kirsch::core
