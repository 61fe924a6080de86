#pragma once

#include <iosfwd>

#include "fit/timings.h"

// Timed schedules as JSON lines. docs/fitting.md describes the format.
namespace kirsch::core {

struct Timings {
  Target target;  // Chains are replayed on it.
  double cycles_per_second = 0;
  std::vector<TimedProblem> problems;
};

void write_timings(std::ostream& file, const Timings& timings);
Timings read_timings(std::istream& file);

}  // namespace kirsch::core
