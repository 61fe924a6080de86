#include <numbers>

#include "math/coefficients.h"
#include "math/functions.h"
#include "math/polynomial.h"
#include "math/reduction.h"

namespace kirsch::core::math {
namespace {

// 2^-n is lost beside 1 from here on.
constexpr double negligible_octaves = 60;

enum class Hyperbolic : std::uint8_t { Sine, Cosine };

// (e^a + e^-a) / 2, or their difference, as 2^(n-1) ((1 + w) cosh r + (1 - w) sinh r) with w = +-2^-2n.
Value hyperbolic(Value x, Hyperbolic which) {
  const auto [n, r] = split_into_octaves(at_most(abs(x), x.pick(90, 711)));
  const Value z = raised_square(r);
  const Value sinh_r = fma(r, z * polynomial(z, sinh_f32, sinh_f64), r);
  const Value w = power_of_two(at_most(n, negligible_octaves / 2), -2);
  const Value even_weight = which == Hyperbolic::Sine ? 1 - w : 1 + w;
  const Value odd_weight = which == Hyperbolic::Sine ? 1 + w : 1 - w;
  const Value even_rest = even_weight * (z * polynomial(z, cosh_f32, cosh_f64));
  return scale(fma(odd_weight, sinh_r, even_rest) + even_weight, n - 1);
}

}  // namespace

Value exp(Value x) {
  const auto [is_zero, argument] = limit_for_exp(x);
  const auto [n, r] = split_into_octaves(argument);
  return select(is_zero, 0, scale(polynomial(r, exp_f32, exp_f64), n));
}

Value exp2(Value x) {
  const Value is_zero = x <= x.pick(-150, -1075);
  const Value argument = select(is_zero, 0, at_most(x, x.pick(129, 1025)));
  const Value n = (argument + rounding_shift(x)) - rounding_shift(x);
  return select(is_zero, 0, scale(polynomial(argument - n, exp2_f32, exp2_f64), n));
}

// 2^n ((e^r - 1) - (2^-n - 1)).
Value expm1(Value x) {
  const auto [n, r] = split_into_octaves(at_least(at_most(x, x.pick(89, 710)), x.pick(-18, -38)));
  const Value offset = power_of_two(at_most(n, negligible_octaves), -1) - 1;
  return scale(fma(r, polynomial(r, expm1_f32, expm1_f64), -offset), n);
}

// e^x / (1 + e^x), which unlike 1 / (1 + e^-x) reaches the subnormal results.
Value sigmoid(Value x) {
  const Value is_zero = limit_for_exp(x).is_zero;
  const auto [n, r] = split_into_octaves(select(is_zero, 0, at_most(x, 40)));
  const Value power = select(is_zero, 0, scale(fma(r, polynomial(r, expm1_f32, expm1_f64), 1), n));
  return power / (power + 1);
}

Value sinh(Value x) { return flip_sign(hyperbolic(x, Hyperbolic::Sine), sign_bit(x)); }
Value cosh(Value x) { return hyperbolic(x, Hyperbolic::Cosine); }

// The addition formula, for x = n ln(2) / 2 + r, where tanh(n ln(2) / 2) = (2^n - 1) / (2^n + 1). One
// constant is enough for ln 2, since tanh flattens faster than n grows.
Value tanh(Value x) {
  const Value limited = at_least(at_most(x, 20), -20);
  const double shift = rounding_shift(x) + exponent_bias(x);
  const Value shifted = fma(limited, 2 * std::numbers::log2e, shift);
  const Value r = fma(shifted - shift, -std::numbers::ln2 / 2, limited);
  const Value tanh_r = r * polynomial(raised_square(r), tanh_f32, tanh_f64);
  const Value power = as_float(as_bits(shifted) << fraction_bits(x));
  const Value sum = power + 1;
  // Subtracted this way round so that tanh(-0) is -0.
  const Value difference = -(1 - power);
  return fma(sum, tanh_r, difference) / fma(difference, tanh_r, sum);
}

}  // namespace kirsch::core::math
