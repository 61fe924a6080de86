#include "tune/tune.h"

#include <gmock/gmock.h>

#include <map>

#include "code/bind.h"
#include "front/builders.h"
#include "front/kir.h"
#include "target/host.h"
#include "target/target_file.h"
#include "tune/calibrate.h"
#include "tune/timer.h"
#include "tune/workload.h"

namespace kirsch::core {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Schedule tuned_matmul() {
  return unscheduled(matmul_graph(MatmulSizes{24, 8, 48}), host_target(host_isa()), 1);
}

// Real kernels, each followed by a wait that dwarfs it. `wait_seconds` is given the kernel's number, in the
// order that they are first compiled, and how often it has been compiled.
Binder slowed_binder(std::function<double(std::size_t, int)> wait_seconds) {
  auto seen = std::make_shared<std::map<u64, std::pair<std::size_t, int>>>();
  return [=](const Schedule& schedule, TensorAddresses addresses) -> std::function<void()> {
    auto& [number, times] = seen->try_emplace(schedule.root->hash, seen->size(), 0).first->second;
    return [kernel = bind_schedule(schedule, addresses), wait = wait_seconds(number, ++times)] {
      kernel();
      for (const double end = now_seconds() + wait; now_seconds() < end;) continue;
    };
  };
}

// The rounds are capped, so these take a small part of this.
const TuneOptions ample = {.budget_seconds = 60, .max_candidates = 3};

TEST(Tune, PicksWhatRunsFastestAndReportsProgress) {
  TuneOptions options = ample;
  int timed = 0;
  options.progress = [&](const TuneProgress& progress) { timed = progress.timed; };
  const Tuning tuning =
      tune(tuned_matmul(), slowed_binder([](std::size_t n, int) { return n == 2 ? 0 : 2e-4; }), options);
  ASSERT_EQ(tuning.candidates.size(), 3);
  EXPECT_EQ(timed, 3);
  EXPECT_EQ(tuning.winner, 2);
  EXPECT_LT(tuning.seconds, tuning.untuned_seconds);
  EXPECT_EQ(tuning.candidates[0].schedule.root->hash, search(tuned_matmul()).root->hash);
}

TEST(Tune, AWinnerThatWasOnlyLuckyIsNotKept) {
  TuneOptions options = ample;
  options.max_candidates = 2;
  const auto wait = [](std::size_t n, int times) { return n == 0 ? 1e-4 : times == 1 ? 0 : 1e-3; };
  const Tuning tuning = tune(tuned_matmul(), slowed_binder(wait), options);
  EXPECT_LT(tuning.candidates.at(1).seconds, tuning.candidates[0].seconds);
  EXPECT_EQ(tuning.winner, 0);
}

TEST(Tune, NoticesAKernelThatWritesNothing) {
  int count = 0;
  const Binder second_is_idle = [&](const Schedule& schedule, TensorAddresses addresses) {
    return ++count == 2 ? [] {} : bind_schedule(schedule, addresses);
  };
  EXPECT_THAT([&] { tune(tuned_matmul(), second_is_idle, ample); },
              ThrowsMessage<std::logic_error>(HasSubstr("a wrong result")));
}

TEST(Tune, StopsWhenPollThrowsAndRefusesABadBudget) {
  TuneOptions options = ample;
  bool has_begun = false;
  options.progress = [&](const TuneProgress&) { has_begun = true; };
  options.search.poll = [&] { has_begun ? refuse("stop") : void(); };
  EXPECT_THAT([&] { tune(tuned_matmul(), bind_schedule, options); }, ThrowsMessage<Error>(HasSubstr("stop")));
  EXPECT_THAT([] { tune(tuned_matmul(), bind_schedule, {.budget_seconds = -1}); },
              ThrowsMessage<Error>(HasSubstr("a positive number of seconds")));
}

TEST(Workload, GeneratesSubscriptsInRangeAndSamplesLargeOutputs) {
  Workload workload(KirProgram("input ids: i64[300]\ninput table: f32[3, 100] strides(-100, 1) offset(200)\n"
                               "output y[i, j] = sqrt(table[ids[i], j])")
                        .elaborate());
  workload.generate_inputs();
  interpret(workload.graph(), workload.addresses());
  EXPECT_GT(static_cast<const float*>(workload.addresses()[2])[29999], 0);
  EXPECT_EQ(workload.check_outputs(10).elements, 30000);
  const Workload::Check sampled = workload.check_outputs(1e-5);
  EXPECT_THAT(sampled.elements, testing::AllOf(testing::Gt(0), testing::Lt(300)));
  EXPECT_FALSE(sampled.mismatch);
  workload.spoil_outputs();
  EXPECT_TRUE(workload.check_outputs(1e-5).mismatch);
}

TEST(Workload, RefusesMoreMemoryThanTheMachineHas) {
  EXPECT_THAT([] { Workload(matmul_graph(MatmulSizes{1 << 24, 1 << 24, 1})); },
              ThrowsMessage<Error>(HasSubstr("the tensors up to 'left' need 1073741824 MiB")));
}

TEST(Calibrate, GivesATargetThatReadsBack) {
  Target before = typical_target(host_isa());
  before.levels[l3_level].capacity = 4 << 20;
  before.core.latency_cycles = 64;
  before.levels[l2_level].line_cost = 1e4;
  double progress = 0;
  const Target after = calibrate(before, 2, 0.01, [&](double fraction) { progress = fraction; }).target;
  EXPECT_GT(progress, 0.5);
  EXPECT_LT(after.core.latency_cycles, 64);
  EXPECT_LT(after.levels[l2_level].line_cost, 1e4);
  EXPECT_EQ(parse_target_file(print_target_file(after), "measured.json"), after);
  EXPECT_THAT([] { calibrate(toy_target(), 1, 1, {}); },
              ThrowsMessage<Error>(HasSubstr("nothing to measure")));
}

}  // namespace
}  // namespace kirsch::core
