#pragma once

#include "impl/schedule.h"
#include "steps/chain.h"

namespace kirsch::core {

// The steps that make this Impl from the unscheduled program.
std::vector<Step> steps_of(const Schedule& schedule);

}  // namespace kirsch::core
