#include <cmath>
#include <numbers>

#include "math/coefficients.h"
#include "math/functions.h"
#include "math/polynomial.h"
#include "math/reduction.h"

namespace kirsch::core::math {
namespace {

// log(1 + f), for the fraction of a LogArgument.
Value log_near_one(Value f) {
  if (f.is_f32()) return fma(f, f * polynomial(f, log_f32, {}), f);
  // A polynomial in f would need degree 20. With s = f / (2 + f) the value is 2 atanh s, and 2 s = f - s f.
  const Value s = f / (f + 2);
  const Value z = raised_square(s);
  return fma(-s, fma(-z, polynomial(z, {}, log_f64), f), f);
}

Value natural_log(LogArgument x) { return fma(x.exponent, std::numbers::ln2, log_near_one(x.fraction)); }

// 1 + x, for a finite x above -1, with what the addition rounds away put back into the fraction.
LogArgument split_one_plus(Value x) {
  const Value sum = x + 1;
  const auto [exponent, fraction] = split_normal_for_log(sum);
  const Value lost = x - (sum - 1);
  return {exponent, fma(lost, power_of_two(at_most(exponent, 60), -1), fraction)};
}

// log(1 + near), or log(2 a) where `a` is too large to square. Both are at least 0.
Value log_for_inverse_hyperbolic(Value a, Value near) {
  const Value is_large = a > 0x1p60;
  const auto [exponent, fraction] = split_one_plus(select(is_large, a, near));
  return select(a < HUGE_VAL, natural_log({select(is_large, exponent + 1, exponent), fraction}), a);
}

}  // namespace

Value log(Value x) { return with_log_limits(x, natural_log(split_for_log(x))); }

Value log_of_normal(Value x) { return select(x < HUGE_VAL, natural_log(split_normal_for_log(x)), x); }

Value log2(Value x) {
  const auto [exponent, fraction] = split_for_log(x);
  return with_log_limits(x, fma(log_near_one(fraction), std::numbers::log2e, exponent));
}

Value log10(Value x) {
  const auto [exponent, fraction] = split_for_log(x);
  const SplitConstant log10_of_2 = x.is_f32() ? SplitConstant{0x1.344136p-2, -0x1.ec10cp-27}
                                              : SplitConstant{0x1.34413509f79ffp-2, -0x1.9dc1da994fd21p-59};
  const Value rest = fma(log_near_one(fraction), std::numbers::log10e, exponent * log10_of_2.low);
  return with_log_limits(x, fma(exponent, log10_of_2.high, rest));
}

Value log1p(Value x) {
  return select(equal(x, 0), x, with_log_limits(x + 1, natural_log(split_one_plus(x))));
}

// log(1 + a + a^2 / (1 + sqrt(a^2 + 1))).
Value arcsinh(Value x) {
  const Value a = abs(x);
  const Value near = fma(a, a / (1 + sqrt(fma(a, a, 1))), a);
  return flip_sign(log_for_inverse_hyperbolic(a, near), sign_bit(x));
}

// log(1 + t + sqrt(t^2 + 2 t)), where t = x - 1.
Value arccosh(Value x) {
  const Value t = x - 1;
  return select(x < 1, std::nan(""), log_for_inverse_hyperbolic(x, t + sqrt(fma(t, t, t + t))));
}

// log(1 + 2 a / (1 - a)) / 2.
Value arctanh(Value x) {
  const Value a = abs(x);
  const Value inside = natural_log(split_one_plus((a + a) / (1 - a))) * 0.5;
  return flip_sign(select(a < 1, inside, select(equal(a, 1), x.with_value(HUGE_VAL), std::nan(""))),
                   sign_bit(x));
}

}  // namespace kirsch::core::math
