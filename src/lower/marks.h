#pragma once

#include "impl/schedule.h"
#include "ir/ir.h"

namespace kirsch::core {

// How a runnable Impl falls into stages that run once each, one after another.
struct Division {
  int stage = 0;  // The one that it starts in.
  // For a Pipeline that holds several stages: one for each scheduled child or, in an itinerary, for each leg
  // within the root. Only a leg that just runs one part may be divided further, as that part is.
  std::vector<Division> pieces = {};
};

// A mark says that a stage starts. It is an ir::Parallel with a negative number of tasks, which either back
// end hands to the call's TaskRunner as it is. The first stage has none.
constexpr int tasks_marking(int stage) { return -stage; }
constexpr int stage_marked_by(int tasks) { return -tasks; }

// Lowered::main with marks. It takes the same parameters, and finds the same things in `packed` and
// `scratch`.
ir::Module lower_with_marks(const Schedule& schedule, const Division& division);

}  // namespace kirsch::core
