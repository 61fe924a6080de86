#pragma once

#include <array>

#include "graph/dtype.h"
#include "graph/op.h"

namespace kirsch::core {

// The bits of `op` applied to the bits of its arguments: the definition that compiled code is held
// against. `argument_type` is the first argument's, and matters to Convert and the comparisons. Functions
// are computed in long double, then rounded. Takes every Op from Convert on.
u64 evaluate(Op op, DType type, DType argument_type, const std::array<u64, 4>& arguments, u64 immediate = 0);

// A float operation or function of up to three arguments, before it is rounded to any type.
long double evaluate_real(Op op, long double a, long double b = 0, long double c = 0);

// Rounds to the nearest value of a float type.
u64 bits_of_real(long double value, DType type);

}  // namespace kirsch::core
