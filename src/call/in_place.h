#pragma once

#include "impl/schedule.h"

namespace kirsch::core {

// Whether the schedule still gives its result when two tensors of the Graph, which have one shape and
// layout, are the same memory: no element of `input` is read after that element of `output` is written.
bool can_run_in_place(const Schedule& schedule, int input, int output);

}  // namespace kirsch::core
