#pragma once

#include "call/kernel_state.h"
#include "report/stage_times.h"

namespace kirsch::core {

// Makes a call, and then times each stage of its code on the same memory. No output may overlap an input.
StageTimes profile_call(const KernelState& kernel, const Instance& instance, std::span<const View> arguments);

}  // namespace kirsch::core
