#include "tune/time_stages.h"

#include <chrono>

#include "base/interrupts.h"
#include "code/code_cache.h"
#include "runtime/thread_pool.h"
#include "schedule/stages.h"
#include "tune/benchmark.h"
#include "tune/timer.h"

namespace kirsch::core {
namespace {

constexpr int least_profile_runs = 3;
// More would not move a median, and each is kept.
constexpr int most_profile_runs = 10000;
constexpr int clock_rounds = 4;
constexpr double clock_round_seconds = 2e-4;

// Passes tasks on to the pool, and reads the clock at each mark.
class StageWatch final : public TaskRunner {
 public:
  explicit StageWatch(std::size_t stages) : samples_(stages), latest_(stages) {}

  void run(int count, Task task, void* context) override {
    count < 0 ? enter(stage_marked_by(count)) : pool_.run(count, task, context);
  }

  std::optional<FailedCheck> time(const Executable& code, std::span<const u64> parameters) {
    start_ = Clock::now();
    const std::optional<FailedCheck> check = code.call(parameters, *this);
    enter(0);
    for (std::size_t stage = 0; stage < samples_.size(); ++stage)
      samples_[stage].push_back(std::chrono::duration<double>(std::exchange(latest_[stage], {})).count());
    return check;
  }

  [[nodiscard]] double median_seconds(std::size_t stage) const { return median_of(samples_[stage]); }

 private:
  using Clock = std::chrono::steady_clock;

  void enter(int stage) {
    const Clock::time_point now = Clock::now();
    latest_[std::exchange(stage_, stage)] += now - std::exchange(start_, now);
  }

  TaskRunner& pool_ = thread_pool();
  std::vector<std::vector<double>> samples_;
  std::vector<Clock::duration> latest_;  // A stage that a run skips has 0.
  int stage_ = 0;
  Clock::time_point start_;
};

// A Target has no clock. Disturbances only ever add time, so the best round counts.
double measure_cycle_seconds(const Target& target) {
  const Probe probe = clock_probe({yardstick_isa(target)});
  Timer timer(probe.run, clock_round_seconds);
  for (int round = 0; round < clock_rounds; ++round) timer.round();
  return std::ranges::min(timer.rounds()) / probe.units;
}

}  // namespace

StageTimes time_stages(const Schedule& schedule, std::span<const u64> parameters, double seconds) {
  const Target& target = *schedule.target;
  Stages stages = stages_of(schedule);
  const std::shared_ptr<const Executable> code =
      compile_module(lower_with_marks(schedule, stages.division), running_isa(target));
  StageWatch watch(stages.summaries.size());
  const double end = now_seconds() + seconds;
  for (int run = 0; run < least_profile_runs || (run < most_profile_runs && now_seconds() < end); ++run) {
    poll_for_interrupt();
    if (const std::optional<FailedCheck> check = watch.time(*code, parameters))
      refuse("{}", check->message(schedule.graph->checks));
  }
  const bool counts_cycles = target.abilities().counts_cycles;
  const double cycle_seconds = counts_cycles ? measure_cycle_seconds(target) : 0;
  StageTimes times;
  for (StageSummary& stage : stages.summaries) {
    times.stages.push_back({std::move(stage.statements), watch.median_seconds(times.stages.size()),
                            counts_cycles ? stage.cost * cycle_seconds : -1});
  }
  return times;
}

}  // namespace kirsch::core
