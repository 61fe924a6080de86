#include "road/road.h"

#include <cmath>
#include <csignal>

#include "front/kir.h"
#include "schedule/search.h"
#include "support/bochs.h"
#include "target/host.h"

namespace kirsch::core {
namespace {

const Trial* running_trial = nullptr;

// A kernel that touches a guard page ends the program, so the handler says which one it was.
void describe_crash(int signal_number) {
  if (running_trial != nullptr) std::fputs(describe(*running_trial).c_str(), stderr);
  std::signal(signal_number, SIG_DFL);
}

}  // namespace

void Road::SetUp() {
  if (runnable_isas().empty()) GTEST_SKIP() << "needs AVX2 or AVX-512";
}

Trial Road::expect_right(Trial trial) {
  if (is_left_out_in_bochs(trial)) {
    trial.runs = 1;
    return trial;
  }
  running_trial = &trial;
  for (const int signal_number : {SIGSEGV, SIGFPE, SIGILL}) std::signal(signal_number, describe_crash);
  EXPECT_EQ(run_trial(trial), "") << describe(trial);
  running_trial = nullptr;
  return trial;
}

std::vector<Trial> Road::run_random_trials(Scheduling scheduling, i64 count, double dynamic_chance,
                                           decltype(&random_trial) make) {
  count = affordable_seeds(count) * test_scale();
  i64 runs = 0;
  std::vector<Trial> trials;
  for (u64 seed = first_test_seed(); seed < first_test_seed() + count && !HasFailure(); ++seed) {
    runs += trials.emplace_back(expect_right(make(seed, scheduling, dynamic_chance))).runs;
  }
  // A dynamic program may refuse some sizes, but not most.
  EXPECT_TRUE(HasFailure() || runs >= count) << runs;
  return trials;
}

void Road::expect_matches(const std::string& source, Trial trial) {
  trial.source = source;
  for (const Isa isa : runnable_isas()) {
    trial.isa = isa;
    trial.threads = 1 + static_cast<int>(++trial.seed % 2);
    expect_right(trial);
  }
}

void Road::expect_values(const std::string& source, const Inputs& inputs, const Values& expected,
                         double relative_error) {
  const Graph graph = KirProgram(source).elaborate();
  GuardedTensors tensors(graph, 0);
  for (const auto& [name, values] : inputs) tensors[name].fill(values);
  for (const Isa isa : runnable_isas()) {
    for (const int threads : {1, 2}) {
      tensors["y"].fill(Values{77});
      ASSERT_EQ(run_schedule(search(unscheduled(graph, host_target(isa), threads)), isa, tensors.addresses()),
                "");
      const Values actual = tensors["y"].values();
      ASSERT_FALSE(actual.empty());
      for (std::size_t i = 0; i < actual.size(); ++i) {
        const double wanted = expected[i % expected.size()];
        ASSERT_TRUE(actual[i] == wanted || (std::isnan(wanted) && std::isnan(actual[i])) ||
                    std::abs(actual[i] - wanted) <= relative_error * std::abs(wanted))
            << "element " << i << " is " << actual[i] << " on " << name_of(isa) << ", " << threads
            << " threads\n"
            << source;
      }
    }
  }
}

}  // namespace kirsch::core
