#include "math/coefficients.h"
#include "math/functions.h"
#include "math/polynomial.h"
#include "math/reduction.h"

// `erf` and `gelu` take a tail of the normal distribution as a power of a polynomial: a few squarings cost
// less than an exponential. The powers and the limits are those that tools/fit_polynomials.py fits for.
namespace kirsch::core::math {
namespace {

Value square_repeatedly(Value x, int times) {
  for (int i = 0; i < times; ++i) x = x * x;
  return x;
}

// e^(a^2) erfc a, for a positive a. Each quotient is corrected by its remainder.
Value scaled_erfc(Value a) {
  const double centre = a.pick(2, 4);
  const Value inverse = 1 / (a + centre);
  const Value rough = (a - centre) * inverse;
  const Value t = fma(fma(-a, rough, fma(rough + 1, -centre, a)), inverse, rough);
  const Value p = polynomial(t, scaled_erfc_f32, scaled_erfc_f64);
  const Value weight = 0.5 / (a + 0.5);
  const Value quotient = fma(p, weight, weight);
  return fma((p - quotient) + fma(quotient + quotient, -a, 1), weight, quotient);
}

}  // namespace

Value erf(Value x) {
  const Value near_zero = fma(x, polynomial(raised_square(x), erf_f32, erf_f64), x);
  const Value excess = abs(x) - 1;
  const Value root = square_repeatedly(polynomial(at_most(excess, x.pick(3, 5)), erfc_f32, erfc_f64), 2);
  return select(excess < 0, near_zero, flip_sign(fma(-root, root, 1), sign_bit(x)));
}

// The rounding error of a^2 goes into the exponential, which would otherwise magnify it.
Value erfc(Value x) {
  const double negligible = x.pick(0x1p-30, 0x1p-60);
  const Value has_no_tail = (x > x.pick(10.06, 27.23)) | (x < -6);
  const Value a = select(has_no_tail, 1, at_least(abs(x), negligible));
  const Value square = a * a;
  const auto [n, rough] = split_into_octaves(-square);
  const Value r = rough - fma(a, a, -square);
  const Value scaled = scaled_erfc(a);
  const Value tail =
      select(has_no_tail, 0, scale(fma(scaled, r * polynomial(r, expm1_f32, expm1_f64), scaled), n));
  return select(abs(x) < negligible, 1, select(x < 0, 2 - tail, tail));
}

// max(x, 0) - |x| erfc(|x| / sqrt 2) / 2. The error is bounded absolutely, not in ULP.
Value gelu(Value x) {
  const Value a = at_most(abs(x), x.pick(6.5, 9.5));
  const Value tail = square_repeatedly(polynomial(a, gelu_f32, gelu_f64), x.is_f32() ? 5 : 4);
  return fma(-a, tail, relu(x));
}

}  // namespace kirsch::core::math
