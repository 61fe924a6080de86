#pragma once

#include <string>

#include "base/arithmetic.h"

namespace kirsch::core {

struct SweepProgram {
  std::string source;
  // Whether schedules may differ where a value is infinite or NaN, by skipping the terms that a mask zeroes.
  bool needs_finite_data = false;
};

// A valid `.kir` program with borders, ranges, recurrences, scatters, a softmax or several passes over a
// matrix. Some fail a check on some data. `dynamic_chance` is that of each size to be given at run time.
SweepProgram random_sweep_program(u64 seed, double dynamic_chance = 0);

}  // namespace kirsch::core
