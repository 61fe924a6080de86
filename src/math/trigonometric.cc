#include <array>
#include <numbers>

#include "math/coefficients.h"
#include "math/functions.h"
#include "math/polynomial.h"
#include "math/reduction.h"

namespace kirsch::core::math {
namespace {

// Pi as a sum. Every part is positive, so that subtracting 0 times each leaves -0 as it is.
constexpr std::array pi_parts_f32 = {0x1.921fb4p+1, 0x1.4442d0p-23, 0x1.84698ap-47};
constexpr std::array pi_parts_f64 = {0x1.921fb54442d18p+1, 0x1.1a62633145c06p-53, 0x1.c1cd129024e09p-106};

// x - n * step * pi, where `step` is a power of two.
Value subtract_turns(Value x, Value n, double step) {
  for (const double part : x.is_f32() ? pi_parts_f32 : pi_parts_f64) x = fma(n, -part * step, x);
  return x;
}

// x = n * step * pi + r. The low bits of `count` are those of n.
struct Angle {
  Value count;
  Value r;
};

Angle reduce_angle(Value x, double step) {
  const Value shifted = fma(x, std::numbers::inv_pi / step, rounding_shift(x));
  return {as_bits(shifted), subtract_turns(x, shifted - rounding_shift(x), step)};
}

// Bit number `bit` of `count`, as a sign for `flip_sign`.
Value bit_as_sign(Value count, int bit) {
  const Value moved = count << ((8 * bytes_of(count.type())) - 1 - bit);
  return bit == 0 ? moved : sign_bit(as_float(moved));
}

// The sine of n pi + r. Rounding can take the polynomial just past 1, where callers' arccos or sqrt(1 - s^2)
// would fail.
Value sine_of_half_turns(Angle angle) {
  const Value sine = angle.r * polynomial(raised_square(angle.r), wide_sin_f32, wide_sin_f64);
  return flip_sign(at_least(at_most(sine, 1), -1), bit_as_sign(angle.count, 0));
}

// Three parts of pi are too few for large arguments, which go to the C library.
Value unless_large(Op function, Value x, Value result) {
  return library(abs(x) > x.pick(0x1p17, 0x1p32), function, x, std::nullopt, result);
}

}  // namespace

Value sin(Value x) { return unless_large(Op::Sin, x, sine_of_half_turns(reduce_angle(x, 1))); }

// cos x = sin(x + pi/2), so x is reduced by n - 1/2 half turns.
Value cos(Value x) {
  const Value shifted = fma(x, std::numbers::inv_pi, 0.5) + rounding_shift(x);
  const Value r = subtract_turns(x, (shifted - rounding_shift(x)) - 0.5, 1);
  return unless_large(Op::Cos, x, sine_of_half_turns({as_bits(shifted), r}));
}

std::pair<Value, Value> sin_and_cos(Value x) {
  const auto [quadrant, r] = reduce_angle(x, 0.5);
  const Value z = raised_square(r);
  const Value sin_r = r * polynomial(z, sin_f32, sin_f64);
  const Value cos_r = polynomial(z, cos_f32, cos_f64);
  const Value is_even = equal(quadrant & 1, 0);
  const Value sine = flip_sign(select(is_even, sin_r, cos_r), bit_as_sign(quadrant, 1));
  const Value cosine = flip_sign(select(is_even, cos_r, sin_r), bit_as_sign(quadrant + 1, 1));
  return {unless_large(Op::Sin, x, sine), unless_large(Op::Cos, x, cosine)};
}

Value tan(Value x) {
  const auto [quadrant, r] = reduce_angle(x, 0.5);
  const Value z = raised_square(r);
  const Value tan_r = fma(r, z * polynomial(z, tan_f32, tan_f64), r);
  return unless_large(Op::Tan, x, select(equal(quadrant & 1, 0), tan_r, -1 / tan_r));
}

}  // namespace kirsch::core::math
