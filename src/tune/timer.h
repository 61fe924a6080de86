#pragma once

#include <functional>
#include <vector>

#include "base/arithmetic.h"

namespace kirsch::core {

// Seconds on a steady clock.
double now_seconds();

// `values` is not empty.
double median_of(std::vector<double> values);

// Times a function in rounds, each long enough for the clock. A machine's speed drifts, so what is to be
// compared takes rounds in turn.
class Timer {
 public:
  // Calls `run` until it knows how many calls take `round_seconds`.
  Timer(std::function<void()> run, double round_seconds);

  // Returns the seconds for one call. An untimed call comes first, to win the caches back, unless calls are
  // so long that it would not matter.
  double round();
  // The same from the last round, or before any from the constructor's calls.
  [[nodiscard]] double latest() const { return latest_; }
  [[nodiscard]] const std::vector<double>& rounds() const { return rounds_; }

 private:
  [[nodiscard]] double time_calls() const;

  std::function<void()> run_;
  i64 calls_ = 1;
  double latest_ = 0;
  std::vector<double> rounds_;
};

}  // namespace kirsch::core
