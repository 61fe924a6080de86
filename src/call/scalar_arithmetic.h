#pragma once

#include <span>

#include "graph/graph.h"

// Arithmetic on Python scalars alone, such as the `1 - s` of `(1 - s) * a`, is in 64 bits whatever the arrays
// hold, and one 64-bit value halves the lanes of a whole kernel. So the caller does it, once a call.
namespace kirsch::core {

using ScalarBits = SmallVector<u64, 16>;
// Room for a complex one.
constexpr std::size_t words_per_scalar = 2;

// Takes out of an array expression's Graph the narrow values that are made from 64-bit scalars. The scalars
// are the tensors in `weak`. Returns a formula that reads their words; the Graph gets one more
// input for each of its results.
Formula take_scalar_arithmetic(Graph& graph, std::span<const bool> weak);

// The results of such a formula. `scalars` has `words_per_scalar` for each tensor. Refuses an integer that
// would wrap, whether or not a result needs it.
ScalarBits compute_scalars(const Formula& formula, std::span<const u64> scalars);

}  // namespace kirsch::core
