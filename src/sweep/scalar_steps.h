#pragma once

#include "sweep/recurrence.h"

// A recurrence of scalars waits at each step for the operations between its last result and its next.
namespace kirsch::core {

// Regroups a stage's filter taps, integer sums, minima and maxima so that what it has waited for longest
// comes first:
//   b * x[i] + a1 * y[i - 1] + a2 * y[i - 2]   =>   (b * x[i] + a2 * y[i - 2]) + a1 * y[i - 1]
[[nodiscard]] Stage shorten_chains(const Stage& stage, const Recurrence& recurrence);

}  // namespace kirsch::core
