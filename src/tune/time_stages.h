#pragma once

#include <span>

#include "impl/schedule.h"
#include "report/stage_times.h"

namespace kirsch::core {

constexpr double usual_profile_seconds = 0.2;

// Runs a schedule with marks between its stages, for about `seconds` and at least three times, and gives each
// stage's median. `parameters` are those with which the schedule's Routine has just run, so this processor
// can run it and its memory is warm. It polls for an interrupt between runs, and refuses a check that fails.
StageTimes time_stages(const Schedule& schedule, std::span<const u64> parameters, double seconds);

}  // namespace kirsch::core
