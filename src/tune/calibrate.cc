#include "tune/calibrate.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/rounding.h"
#include "runtime/scratch.h"
#include "target/host.h"
#include "target/target_file.h"
#include "tune/probes.h"
#include "tune/timer.h"

namespace kirsch::core {
namespace {

class Calibrator {
 public:
  Calibrator(Target target, int threads, double seconds, const std::function<void(double)>& progress)
      : target_(std::move(target)),
        all_{target_.isa, threads},
        one_{target_.isa, 1},
        probe_seconds_(seconds / probe_count),
        progress_(progress),
        clock_(clock_probe(one_)),
        memory_(region_bytes(memory_level)) {
    std::memset(memory_.data(), 1, region_bytes(memory_level));
  }

  Calibration run() {
    // Another thread may share the core for seconds on end, so the core is measured at several moments.
    measure_core();
    measure_levels();
    measure_core();
    measure_streams();
    measure_core();
    if (all_.threads > 1) measure_sharing();
    measure_core();
    return {clamp_costs(target_), median_of(clock_rates_)};
  }

 private:
  static constexpr double probe_count = 58;

  // A power of two that overflows the level before and, but for memory, fits this one with room to spare.
  [[nodiscard]] i64 region_bytes(int level) const {
    const i64 before = target_.levels[level - 1].capacity;
    const i64 bytes = level == memory_level ? std::max(8 * before, i64{128} << 20)
                      : level == l1_level   ? target_.levels[level].capacity / 2
                                            : std::min(8 * before, target_.levels[level].capacity * 3 / 4);
    return static_cast<i64>(std::bit_floor<u64>(std::min(bytes, i64{512} << 20)));
  }
  [[nodiscard]] ProbeMemory region(int level) const {
    return {memory_.data(), std::min(region_bytes(level), region_bytes(memory_level))};
  }

  // For one unit. Disturbances only ever add time, so the best rounds of the probe and the clock count.
  double cycles(const Probe& probe) {
    progress_(std::min(static_cast<double>(clock_rates_.size()) / probe_count, 1.0));
    Timer timer(probe.run, 5e-4);
    Timer clock(clock_.run, 5e-4);
    const double end = now_seconds() + probe_seconds_;
    while (timer.rounds().size() < 3 || now_seconds() < end) {
      timer.round();
      clock.round();
    }
    clock_rates_.push_back(clock_.units / std::ranges::min(clock.rounds()));
    return std::ranges::min(timer.rounds()) * clock_rates_.back() / probe.units;
  }
  double line_cycles(Cores cores, int level, ProbePass pass) {
    return cycles(pass_probe(cores, region(level), pass)) * target_.line;
  }

  void measure_core() {
    // The least that the probe at this place in the list has ever taken.
    std::size_t place = 0;
    const auto least_cycles = [&](const Probe& probe) {
      if (place == least_core_cycles_.size()) least_core_cycles_.push_back(HUGE_VAL);
      double& least = least_core_cycles_[place++];
      return least = std::min(least, cycles(probe));
    };
    const auto instruction_cycles = [&](Strain strain) {
      return least_cycles(instruction_probe(one_, strain));
    };
    const auto vector_cycles = [&](ProbePass pass) {
      return least_cycles(pass_probe(one_, region(l1_level), pass)) * vector_bytes_of(target_.isa);
    };
    CoreCosts& core = target_.core;
    core.arithmetic_per_cycle = three_digits(1 / instruction_cycles(Strain::MultiplyAdd));
    core.shuffles_per_cycle = three_digits(1 / instruction_cycles(Strain::Shuffle));
    core.instructions_per_cycle = three_digits(1 / instruction_cycles(Strain::IntegerAdd));
    core.latency_cycles = std::round(instruction_cycles(Strain::MultiplyAddChain));
    core.divide_cycles = three_digits(instruction_cycles(Strain::Divide));
    core.loads_per_cycle = three_digits(1 / vector_cycles({32, 0}));
    core.stores_per_cycle = three_digits(1 / vector_cycles({0, 32}));
    core.gather_lane_cycles = three_digits(least_cycles(stride_probe(one_, region(l1_level))));
    // Half of the random branches are mispredicted.
    const double random_cycles = least_cycles(branch_probe(one_, Branches::Random));
    core.mispredict_cycles =
        three_digits(2 * (random_cycles - least_cycles(branch_probe(one_, Branches::Predictable))));
  }

  void measure_levels() {
    constexpr i64 run_lines = 8;
    for (int number = l2_level; number <= memory_level; ++number) {
      Level& level = target_.levels[number];
      level.line_cost = three_digits(line_cycles(one_, number, {}));
      const double run = cycles(scatter_probe(one_, region(number), run_lines * target_.line));
      level.run_cycles = three_digits(run - (run_lines * level.line_cost));
    }
    target_.core.write_factor =
        three_digits(line_cycles(one_, memory_level, {0, 8}) / target_.levels[memory_level].line_cost);
    target_.core.streaming_line_cycles = three_digits(line_cycles(one_, memory_level, {0, 8, true}));
  }

  // The prefetcher has lost track once a line costs half as much again as it does at best.
  void measure_streams() {
    double best = HUGE_VAL;
    for (const int streams : {4, 8, 16, 24, 32, 48, 64}) {
      const double byte_cycles = cycles(streams_probe(one_, region(memory_level), streams));
      if (byte_cycles > 1.5 * best) return;
      best = std::min(best, byte_cycles);
      target_.core.prefetch_streams = streams;
    }
  }

  void measure_sharing() {
    target_.core.shared_line_cycles = three_digits(line_cycles(all_, memory_level, {}));
    target_.core.fork_cycles = three_digits(cycles(fork_probe(all_)) - cycles(fork_probe(one_)));
  }

  Target target_;
  Cores all_;
  Cores one_;
  double probe_seconds_;
  const std::function<void(double)>& progress_;
  Probe clock_;
  AlignedBuffer memory_;
  std::vector<double> clock_rates_;
  std::vector<double> least_core_cycles_;
};

}  // namespace

Calibration calibrate(Target target, int threads, double seconds,
                      const std::function<void(double)>& progress) {
  if (!target.abilities().counts_cycles)
    refuse("'{}' is a toy target, which has nothing to measure", target.name);
  if (!can_run(target.isa))
    refuse("this processor cannot run {}, so it cannot measure it", name_of(target.isa));
  return Calibrator(std::move(target), threads, seconds, progress).run();
}

}  // namespace kirsch::core
