#pragma once

#include <optional>
#include <utility>

#include "math/value.h"

// The function Ops in primitives. docs/numerics.md gives each one's measured error.
//
// Every lane runs every operation, and a subnormal product or quotient costs over 100 cycles on Intel
// processors. So no function makes one, even in a branch that it discards, unless its argument or result is
// subnormal too.
namespace kirsch::core::math {

// algebraic.cc
Value sign(Value x);
Value copy_sign(Value magnitude, Value sign);
Value relu(Value x);
Value rsqrt(Value x);
Value cbrt(Value x);
Value hypot(Value x, Value y);
// `op(a, b)` with no root and no scaling, if it orders a hypot and a constant of moderate size.
std::optional<Value> order_hypot(Op op, Value a, Value b);
// The correctly rounded quotient with no divide, if the divisor is a small, odd, positive constant.
std::optional<Value> divide_by_constant(Value x, Value divisor);

// remainder.cc
Value fmod(Value x, Value y);
Value modulo(Value x, Value y);
Value floor_divide(Value x, Value y);

// power.cc
Value power(Value x, Value y);
Value integer_power(Value x, Value exponent);
// Multiplies or a square root, if the exponent is a constant that allows them.
std::optional<Value> power_by_constant(Value x, Value exponent);

// exponential.cc
Value exp(Value x);
Value exp2(Value x);
Value expm1(Value x);
Value sigmoid(Value x);
Value sinh(Value x);
Value cosh(Value x);
Value tanh(Value x);

// logarithm.cc
Value log(Value x);
// For x known not to be negative, zero or subnormal, which saves a third of the work.
Value log_of_normal(Value x);
Value log2(Value x);
Value log10(Value x);
Value log1p(Value x);
Value arcsinh(Value x);
Value arccosh(Value x);
Value arctanh(Value x);

// error_function.cc
Value erf(Value x);
Value erfc(Value x);
Value gelu(Value x);

// trigonometric.cc
Value sin(Value x);
Value cos(Value x);
// Cheaper than the two apart, since they share a reduction, but dearer than either alone.
std::pair<Value, Value> sin_and_cos(Value x);
Value tan(Value x);

// inverse_trigonometric.cc
Value arcsin(Value x);
Value arccos(Value x);
Value arctan(Value x);
Value arctan2(Value y, Value x);

}  // namespace kirsch::core::math
