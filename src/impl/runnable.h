#pragma once

#include "impl/schedule.h"

namespace kirsch::core {

// A schedule's Impl as it runs: what the table prints, the model prices and the lowering walks. A leaf that
// the target lacks, and the move of a reduction's output that is too large to be held, are replaced by what
// `complete` makes of their Specs.
Impl runnable(const Schedule& schedule);

}  // namespace kirsch::core
