#pragma once

#include <functional>

#include "target/target.h"

namespace kirsch::core {

struct Calibration {
  Target target;
  double cycles_per_second = 0;
};

// Measures the costs of a CPU target on this machine, in about `seconds`; sizes stay as they are. With one
// thread, so do the costs of sharing. `progress` is given the fraction done, and may throw to stop.
Calibration calibrate(Target target, int threads, double seconds,
                      const std::function<void(double)>& progress);

}  // namespace kirsch::core
