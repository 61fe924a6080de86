#include <cmath>

#include "math/functions.h"

namespace kirsch::core::math {

Value sign(Value x) {
  if (is_float(x.type())) return select(x > 0, 1, select(x < 0, -1, abs(x)));
  const Value capped = apply(Op::Minimum, x, 1);
  return is_signed_integer(x.type()) ? apply(Op::Maximum, capped, -1) : capped;
}

Value copy_sign(Value magnitude, Value sign) { return flip_sign(abs(magnitude), sign_bit(sign)); }

Value relu(Value x) { return apply(Op::Maximum, x, 0); }

Value rsqrt(Value x) { return 1 / sqrt(x); }

// Scales the larger argument to about 1, so that no square overflows or underflows.
Value hypot(Value x, Value y) {
  // The bits of magnitudes order as the magnitudes do, with NaN on top.
  const Value a = as_signed_bits(abs(x));
  const Value b = as_signed_bits(abs(y));
  const Value larger = apply(Op::Maximum, a, b);
  const Value smaller = apply(Op::Minimum, a, b);
  const double binade = std::ldexp(1, fraction_bits(x));
  const double highest = 2 * exponent_bias(x) * binade;
  const Value exponent = apply(Op::Minimum, apply(Op::Maximum, larger & -binade, binade), highest - binade);
  const Value inverse = as_float(highest - exponent);
  const Value big = as_float(larger) * inverse;
  const Value is_negligible = larger - smaller > 30 * binade;
  const Value small = select(is_negligible, 0, as_float(smaller)) * inverse;
  const Value result = sqrt(fma(big, big, small * small)) * as_float(exponent);
  return select(equal(as_float(smaller), HUGE_VAL), HUGE_VAL, result);
}

// One Newton step on the exact remainder (Markstein). A quotient by an odd number is never halfway between
// two floats, so this holds for subnormal results too. The signs are arranged to keep -0.
std::optional<Value> divide_by_constant(Value x, Value divisor) {
  const std::optional<double> constant = divisor.constant();
  if (!constant || *constant < 3 || *constant > 4095 || std::fmod(*constant, 2) != 1) return std::nullopt;
  const Value estimate = x * (1 / *constant);
  const Value excess = fma(estimate, divisor, -x);
  // An infinity leaves a NaN.
  return select(equal(excess, excess), fma(excess, -1 / *constant, estimate), estimate);
}

}  // namespace kirsch::core::math
