#pragma once

#include "impl/impl.h"

namespace kirsch::core {

// Gives each of a loop's runs its `unroll` and `is_peeled`: all of it, if it steps through registers; what
// the step says, if it says; and else what suits the size of its code. The price, the table and the lowering
// all read the result.
void plan_unrolling(const Spec& spec, Loop& loop);

}  // namespace kirsch::core
