#pragma once

#include <functional>

#include "impl/schedule.h"
#include "interpret/interpret.h"

namespace kirsch::core {

// Compiles a complete schedule and packs its constants. The result runs it once on `addresses`, one for each
// tensor of the Graph, which must outlive it, be laid out and aligned as the Graph says, and not overlap.
// It has its own scratch, and refuses a check that fails.
std::function<void()> bind_schedule(const Schedule& schedule, TensorAddresses addresses);

}  // namespace kirsch::core
