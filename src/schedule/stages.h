#pragma once

#include "lower/marks.h"

namespace kirsch::core {

// What runs once in a call, apart from all else: a Graph's stage, several that share a loop, or a recurrence.
struct StageSummary {
  std::vector<std::string> statements;  // As `statements_of` gives them.
  double cost = 0;                      // The stages' costs sum to the schedule's.
};

struct Stages {
  std::vector<StageSummary> summaries;  // In the order that they run. There is at least one.
  Division division;
};

// The schedule has no hole. A Graph of one stage stays one, whatever its rewrites add.
Stages stages_of(const Schedule& schedule);

}  // namespace kirsch::core
