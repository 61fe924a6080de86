#pragma once

#include <span>

#include "math/value.h"

namespace kirsch::core::math {

// The polynomial for x's type, given its coefficients from the constant up.
Value polynomial(Value x, std::span<const double> for_f32, std::span<const double> for_f64);

// x * x as a polynomial's argument. It is raised by an amount too small to matter there, so that it is never
// subnormal.
Value raised_square(Value x);

}  // namespace kirsch::core::math
