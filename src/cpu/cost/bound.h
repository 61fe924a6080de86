#pragma once

#include "cpu/cost/core_work.h"

namespace kirsch::core {

// No schedule within `commitments` takes less for its terms, even one that computes a factor into a buffer.
double least_arithmetic_cycles(const Spec& spec, const FormulaWork& formula_work, const Target& target,
                               const Commitments& commitments);

// No schedule that computes for `compute_cycles` takes less, with its compulsory traffic. It holds for any
// weights, since it takes the least that any term could charge for a line.
double least_with_traffic(const Spec& spec, const Residences& residences, double compute_cycles,
                          const Target& target);

}  // namespace kirsch::core
