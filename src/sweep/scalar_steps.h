#pragma once

#include "sweep/recurrence.h"

// A recurrence of scalars waits at each step for the operations between its last result and its next.
namespace kirsch::core {

// Regroups a stage's filter taps, integer sums, minima and maxima so that what it has waited for longest
// comes first:
//   b * x[i] + a1 * y[i - 1] + a2 * y[i - 2]   =>   (b * x[i] + a2 * y[i - 2]) + a1 * y[i - 1]
[[nodiscard]] Stage shorten_chains(const Stage& stage, const Recurrence& recurrence);

// So many positions make a wide step.
constexpr i64 wide_step = 8;

// If each result is the last one, times any fixed factor, combined with a cheap term: the stage that goes
// back `wide_step` positions at once, and takes the terms between from memory. That many results are then
// independent.
//   y[i] = y[i - 1] + x[i]   =>   y[i] = y[i - 8] + (x[i - 7] + ... + x[i])
std::optional<Stage> with_wide_steps(const Stage& stage, const std::vector<TensorInfo>& tensors);

}  // namespace kirsch::core
