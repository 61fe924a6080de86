#include "math/coefficients.h"
#include "math/functions.h"
#include "math/polynomial.h"

// Both functions take a tail of the normal distribution as a power of a polynomial: a few squarings cost less
// than an exponential. The powers and the limits are those that tools/fit_polynomials.py fits for.
namespace kirsch::core::math {
namespace {

Value square_repeatedly(Value x, int times) {
  for (int i = 0; i < times; ++i) x = x * x;
  return x;
}

}  // namespace

Value erf(Value x) {
  const Value near_zero = fma(x, polynomial(raised_square(x), erf_f32, erf_f64), x);
  const Value excess = abs(x) - 1;
  const Value root = square_repeatedly(polynomial(at_most(excess, x.pick(3, 5)), erfc_f32, erfc_f64), 2);
  return select(excess < 0, near_zero, flip_sign(fma(-root, root, 1), sign_bit(x)));
}

// max(x, 0) - |x| erfc(|x| / sqrt 2) / 2. The error is bounded absolutely, not in ULP.
Value gelu(Value x) {
  const Value a = at_most(abs(x), x.pick(6.5, 9.5));
  const Value tail = square_repeatedly(polynomial(a, gelu_f32, gelu_f64), x.is_f32() ? 5 : 4);
  return fma(-a, tail, relu(x));
}

}  // namespace kirsch::core::math
