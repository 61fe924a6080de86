#pragma once

#include "sweep/itinerary.h"

namespace kirsch::core {

// With `steps` of 0, a recurrence takes one step at a time. Otherwise a wave of `rows` rows goes through so
// many steps before the next one starts, each step a little behind the one before, so that its rows are still
// in a cache. Tasks take a band of rows each, which narrows at each step, and then fill the gaps between the
// bands. With `strip`, the waves go down so many columns at a time, which lag likewise.
struct Waves {
  i64 steps = 0;
  i64 rows = 0;
  i64 strip = 0;
  int tasks = 1;
};

// `recur()`: a loop over the steps of each recurrence, with a part for each stage, and the other stages
// around those. The loop is cut where a condition on the step changes. A tensor whose old steps nothing reads
// is stored modulo the number that are still needed, and in place if it can be.
void plan_steps(std::vector<Stage> stages, Waves waves, int vector_bytes, Itinerary& itinerary);

// What waves can be chosen by.
struct WaveShape {
  i64 lag_rows = 0;  // By which each step is behind the last.
  double row_bytes = 0;
  i64 row_points = 0;
  i64 rows = 0;
  i64 steps = 0;
  i64 columns = 0;  // None if there can be no strips.
  i64 lag_columns = 0;
};
// Nothing unless there is one recurrence, and it can run in waves.
std::optional<WaveShape> wave_shape_of(const Graph& graph);

}  // namespace kirsch::core
