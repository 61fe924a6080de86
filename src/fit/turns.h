#pragma once

#include <functional>
#include <vector>

#include "base/arithmetic.h"

namespace kirsch::core {

// One timing of one contender.
struct Turn {
  std::size_t contender = 0;
  double seconds = 0;
};

// Each contender's time, from turns in the order that they were taken. A shared machine's speed can halve
// from one second to the next, so a turn is judged against how slow its neighbours were.
std::vector<double> times_from(const std::vector<Turn>& turns, std::size_t contenders);

// Times calls in turn, in shuffled passes, for about `seconds`. After a few passes, those that are far behind
// drop out. `poll` may be empty, and may throw to stop.
std::vector<double> time_in_turns(const std::vector<std::function<void()>>& calls, double seconds,
                                  const std::function<void()>& poll);

}  // namespace kirsch::core
