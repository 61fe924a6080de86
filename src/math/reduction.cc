#include "math/reduction.h"

#include <cmath>
#include <numbers>

namespace kirsch::core::math {
namespace {

u64 lowest_fraction_bits(Value x) { return bits_of(std::numbers::sqrt2 / 2, x.type()); }

// Subtracting the bits of sqrt(1/2), or of that times a power of two, leaves the exponent in the top bits
// as a signed number.
LogArgument split_from(Value x, Value origin) {
  const Value distance = as_bits(x) - origin;
  const Value fraction_mask = distance.with_bits((u64{1} << fraction_bits(x)) - 1);
  const Value fraction =
      as_float((distance & fraction_mask) + distance.with_bits(lowest_fraction_bits(x))) - 1;
  if (x.is_f32()) return {convert(bitcast(distance, DType::I32) >> 23, DType::F32), fraction};
  // AVX2 has no 64-bit arithmetic shift or conversion, so the 12 bits go into a float's low end.
  constexpr double holder = 0x1p52 + 2048;
  return {as_float((distance >> 52) ^ distance.with_bits(bits_of(holder, DType::F64))) - holder, fraction};
}

}  // namespace

Value power_of_two(Value n, double factor) {
  return as_float(as_bits(fma(n, factor, rounding_shift(n) + exponent_bias(n))) << fraction_bits(n));
}

SplitConstant short_ln2(Value x) {
  if (x.is_f32()) return {0x1.62e4p-1, 0x1.7f7d1cp-20};
  return {0x1.62e42fefa38p-1, 0x1.ef35793c7673p-45};
}

Value nearest_multiple_of_ln2(Value x) {
  return fma(x, std::numbers::log2e, rounding_shift(x)) - rounding_shift(x);
}

Octaves split_into_octaves(Value x) {
  const Value n = nearest_multiple_of_ln2(x);
  return {n, fma(n, -short_ln2(x).low, fma(n, -short_ln2(x).high, x))};
}

ExpArgument limit_for_exp(Value x) {
  const Value is_zero = x < x.pick(-103.972, -745.1332);
  return {is_zero, select(is_zero, 0, at_most(x, x.pick(89, 710)))};
}

LogArgument split_for_log(Value x) {
  const Value is_subnormal = x < smallest_normal(x);
  const Value bits = as_bits(x);
  const u64 lift = fraction_bits(x);
  const Value origin = select(is_subnormal, bits.with_bits(lowest_fraction_bits(x) + (lift << lift)),
                              bits.with_bits(lowest_fraction_bits(x)));
  return split_from(select(is_subnormal, x * x.pick(0x1p23, 0x1p52), x), origin);
}

LogArgument split_normal_for_log(Value x) {
  return split_from(x, as_bits(x).with_bits(lowest_fraction_bits(x)));
}

Value with_log_limits(Value x, Value logarithm) {
  return select(equal(x, 0), -HUGE_VAL, select(x < 0, std::nan(""), select(x < HUGE_VAL, logarithm, x)));
}

}  // namespace kirsch::core::math
