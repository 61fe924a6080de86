#include <cmath>

#include "math/functions.h"

namespace kirsch::core::math {
namespace {

// Whether a truncated remainder is a whole `y` away from the floored one.
Value has_other_sign(Value remainder, Value y) { return unequal(remainder, 0) & ((remainder < 0) ^ (y < 0)); }

Value integer_fmod(Value x, Value y) {
  const Value floored = apply(Op::Modulo, x, y);
  if (!is_signed_integer(x.type())) return floored;
  return select(has_other_sign(floored, x), floored - y, floored);
}

}  // namespace

// While the quotient's whole part is exact, the rounded quotient truncates to it or to one more, and either
// way the remainder is exact.
Value fmod(Value x, Value y) {
  if (!is_float(x.type())) return integer_fmod(x, y);
  const Value dividend = abs(x);
  const Value divisor = abs(y);
  const Value is_smaller = dividend < divisor;
  // Such a dividend is the answer. Dividing it could underflow, which is slow.
  const Value quotient = apply(Op::Trunc, select(is_smaller, 0, dividend) / divisor);
  const Value rest = fma(-quotient, divisor, dividend);
  const Value result = select(is_smaller, x, flip_sign(select(rest < 0, rest + divisor, rest), sign_bit(x)));
  const Value is_inexact = (quotient > x.pick(0x1p23, 0x1p52)) & (divisor > 0) & (dividend < HUGE_VAL);
  return library(is_inexact, Op::Fmod, x, y, result);
}

Value modulo(Value x, Value y) {
  const Value rest = fmod(x, y);
  return copy_sign(select(has_other_sign(rest, y), rest + y, rest), y);
}

// NumPy's definition: the multiple of `y` that the remainder leaves, divided and brought to a whole number.
Value floor_divide(Value x, Value y) {
  const Value rest = fmod(x, y);
  const Value truncated = (x - rest) / y;
  const Value quotient = select(has_other_sign(rest, y), truncated - 1, truncated);
  const Value below = apply(Op::Floor, quotient);
  const Value nearest = select(quotient - below > 0.5, below + 1, below);
  const Value sign = sign_bit(x) ^ sign_bit(y);
  return select(equal(y, 0), flip_sign(abs(x) * HUGE_VAL, sign), flip_sign(abs(nearest), sign));
}

}  // namespace kirsch::core::math
