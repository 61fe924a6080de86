#pragma once

#include <optional>

#include "math/value.h"

// The function Ops in primitives. docs/numerics.md gives each one's measured error.
namespace kirsch::core::math {

// power.cc
// Multiplies or a square root, if the exponent is a constant that allows them.
std::optional<Value> power_by_constant(Value x, Value exponent);
Value integer_power(Value x, Value exponent);

// algebraic.cc
Value sign(Value x);
Value copy_sign(Value magnitude, Value sign);
Value relu(Value x);
Value rsqrt(Value x);

// remainder.cc
Value fmod(Value x, Value y);
Value modulo(Value x, Value y);
Value floor_divide(Value x, Value y);

}  // namespace kirsch::core::math
