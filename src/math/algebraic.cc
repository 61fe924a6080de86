#include <cmath>

#include "math/coefficients.h"
#include "math/functions.h"
#include "math/polynomial.h"
#include "math/reduction.h"

namespace kirsch::core::math {

Value sign(Value x) {
  if (is_float(x.type())) return select(x > 0, 1, select(x < 0, -1, abs(x)));
  const Value capped = apply(Op::Minimum, x, 1);
  return is_signed_integer(x.type()) ? apply(Op::Maximum, capped, -1) : capped;
}

Value copy_sign(Value magnitude, Value sign) { return flip_sign(abs(magnitude), sign_bit(sign)); }

Value relu(Value x) { return apply(Op::Maximum, x, 0); }

Value rsqrt(Value x) { return 1 / sqrt(x); }

// |x| = 8^n v, with v within a factor of 3 of 1. Newton's method on v^(-1/3) needs no divide, and the last
// step, on the root's exact remainder, gives a perfect cube its root.
Value cbrt(Value x) {
  constexpr double cbrt_of_2 = 1.2599210498948732;
  const Value a = abs(x);
  const auto [exponent, fraction] = split_for_log(a);
  const Value n = fma(exponent, 1.0 / 3, rounding_shift(x)) - rounding_shift(x);
  const Value octave = fma(n, -3, exponent);
  const Value v = (fraction + 1) * power_of_two(octave, 1);
  Value inverse = polynomial(fraction, inverse_cbrt_f32, inverse_cbrt_f64);
  inverse = inverse * select(octave < 0, cbrt_of_2, select(octave > 0, x.with_value(1 / cbrt_of_2), 1));
  if (!x.is_f32()) inverse = fma(fma(-v, inverse * inverse * inverse, 1), inverse * (1.0 / 3), inverse);
  const Value slope = inverse * inverse;
  const Value root = v * slope;
  const Value square = root * root;
  const Value remainder = fma(fma(-root, root, square), root, fma(-square, root, v));
  const Value result = fma(remainder, slope * (1.0 / 3), root) * power_of_two(n, 1);
  return select((a > 0) & (a < HUGE_VAL), flip_sign(result, sign_bit(x)), x);
}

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

std::optional<Value> order_hypot(Op op, Value a, Value b) {
  const bool is_first = b.constant().has_value();
  const FormulaNode length = a.nodes()[(is_first ? a : b).id()];
  const std::optional<double> bound = (is_first ? b : a).constant();
  if (length.op != Op::Hypot || !bound || !(*bound > 0x1p-30 && *bound < 0x1p30)) return std::nullopt;
  const Value x(a.nodes(), length.arguments[0]);
  const Value y(a.nodes(), length.arguments[1]);
  const Value root = sqrt(fma(x, x, y * y));
  // An infinity outweighs a NaN.
  return is_first ? apply(op, root, b)
                  : apply(op, a, root) | equal(abs(x), HUGE_VAL) | equal(abs(y), HUGE_VAL);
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
