#include <cmath>
#include <numbers>

#include "math/coefficients.h"
#include "math/functions.h"
#include "math/polynomial.h"

namespace kirsch::core::math {
namespace {

constexpr double half_turn = std::numbers::pi;
constexpr double right_angle = std::numbers::pi / 2;

// Up to 1/2 the angle is asin |x|. Above, it is asin sqrt((1 - |x|) / 2), which is half of acos |x|.
struct FoldedArcsin {
  Value is_folded;
  Value angle;
};

FoldedArcsin folded_arcsin(Value x) {
  const Value a = abs(x);
  const Value is_folded = a > 0.5;
  const Value folded_square = fma(a, -0.5, 0.5);
  const Value z = select(is_folded, folded_square, raised_square(a));
  const Value s = select(is_folded, sqrt(folded_square), a);
  return {is_folded, fma(s, z * polynomial(z, arcsin_f32, arcsin_f64), s)};
}

// atan t, or where `is_steep` atan(1 / t), for t from 0 to 1.
Value first_quadrant_angle(Value t, Value is_steep) {
  const Value z = raised_square(t);
  const Value angle = fma(t, z * polynomial(z, arctan_f32, arctan_f64), t);
  return select(is_steep, right_angle - angle, angle);
}

// A ratio that changes no sum with a right angle.
constexpr double negligible_slope = 0x1p-60;

}  // namespace

Value arcsin(Value x) {
  const auto [is_folded, angle] = folded_arcsin(x);
  return flip_sign(select(is_folded, fma(angle, -2, right_angle), angle), sign_bit(x));
}

Value arccos(Value x) {
  const auto [is_folded, angle] = folded_arcsin(x);
  const Value signed_angle = flip_sign(angle, sign_bit(x));
  const Value end = select(x < 0, x.with_value(half_turn), 0);
  return select(is_folded, fma(signed_angle, 2, end), right_angle - signed_angle);
}

Value arctan(Value x) {
  const Value a = at_most(abs(x), 1 / negligible_slope);
  return flip_sign(first_quadrant_angle(at_most(a, 1) / at_least(a, 1), a > 1), sign_bit(x));
}

Value arctan2(Value y, Value x) {
  const Value is_steep = abs(y) > abs(x);
  const Value is_leftward = is_sign_set(x);
  const Value smaller = select(is_steep, abs(x), abs(y));
  const Value larger = select(is_steep, abs(y), abs(x));
  // A quotient that underflows is slow, so it is worked out only where it is the result.
  const Value is_negligible = (smaller * (1 / negligible_slope) < larger) & (is_steep | is_leftward);
  const Value quotient = select(is_negligible, 0, smaller) / larger;
  // Two zeros and two infinities have no quotient.
  const Value slope = select(equal(smaller, larger), select(equal(larger, 0), larger, 1), quotient);
  const Value angle = first_quadrant_angle(slope, is_steep);
  return flip_sign(select(is_leftward, half_turn - angle, angle), sign_bit(y));
}

}  // namespace kirsch::core::math
