#pragma once

#include "report/demand.h"
#include "tune/probes.h"

namespace kirsch::core {

struct Benchmark {
  double seconds = 0;  // For one call: the median round.
  double best_seconds = 0;
  int rounds = 0;
  // What the machine did in rounds between the kernel's: 4-byte lanes of multiply-add, and bytes of a plain
  // pass over as much memory, with the same mix of reads and writes.
  double peak_lane_slots_per_second = 0;
  double peak_bytes_per_second = 0;
  // The kernel's share of each. The greater is the limit that binds it.
  double arithmetic_share = 0;
  double memory_share = 0;
};

// The instruction set to measure the machine's limits with. Plain C's multiply-add is a call to libm, which
// any other arithmetic outruns, so it stands in only where the processor has nothing better.
Isa yardstick_isa(const Target& target);

// Times `call`, which meets `demand` on `cores`, for about `seconds`.
Benchmark benchmark(const std::function<void()>& call, const Demand& demand, Cores cores, double seconds);

}  // namespace kirsch::core
