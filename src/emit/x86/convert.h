#pragma once

#include "emit/x86/vector.h"

namespace kirsch::core::x86 {

// Op::Convert. What is inexact is rounded once, but for a 64-bit integer to bf16, which goes by way of f64.
Vector convert(const Vector& x, DType type);

// The immediate of vcvtps2ph.
constexpr int round_to_nearest_even = 0;

}  // namespace kirsch::core::x86
