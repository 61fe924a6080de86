#pragma once

#include "impl/chain.h"
#include "impl/schedule.h"

namespace kirsch::core {

// The steps that make this Impl from the unscheduled program.
std::vector<Step> steps_of(const Schedule& schedule);

}  // namespace kirsch::core
