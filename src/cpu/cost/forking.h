#pragma once

#include "cpu/cost/core_work.h"

namespace kirsch::core {

// What sharing a loop among threads adds to the time of the slowest.
double forking_cycles(const Spec& spec, const Residences& residences, const Loop& loop,
                      const FormulaWork& formula_work, const Target& target);

}  // namespace kirsch::core
