#include <cmath>

#include "math/coefficients.h"
#include "math/float_pair.h"
#include "math/functions.h"
#include "math/polynomial.h"
#include "math/reduction.h"

namespace kirsch::core::math {
namespace {

// Past this, the roundings of plain multiplies could add up to more than the error bound.
constexpr int largest_plain_power = 4;
constexpr int largest_multiplied_power = 32;

template <class Number>
Number multiply_out(Number x, u64 count) {
  if (count == 1) return x;
  const Number root = multiply_out(x, count / 2);
  return count % 2 == 0 ? root * root : root * root * x;
}

// Multiplies that carry their rounding errors along.
Value compensated_power(Value x, int exponent) {
  FloatPair base = {x, 0};
  if (exponent < 0) {
    const Value inverse = 1 / x;
    base = {inverse, inverse * fma(-inverse, x, 1)};
  }
  const auto [high, low] = multiply_out(base, std::abs(exponent));
  // False for a zero, whose sign must stay, and an infinity, whose low part means nothing.
  return select(abs(low) < abs(high), high + low, high);
}

// One, still depending on `x` for the sake of any check that reading it makes.
Value one_from(Value x) {
  const Value one = x.with_value(1);
  return select(equal(x, x), one, one);
}

// log(a) of a positive, finite number, with 10 bits to spare: e ln 2 + 2 atanh(s), where s = f / (2 + f).
FloatPair precise_log(Value a) {
  const auto [exponent, f] = split_for_log(a);
  const Value inverse = 1 / (f + 2);
  const Value s = f * inverse;
  const Value s_low = fma(-s, f, fma(s, -2, f)) * inverse;
  const FloatPair square = FloatPair{s, 0} * FloatPair{s, 0};
  const FloatPair cube = square * FloatPair{s, 0};
  const Value z = square.high;
  const double two_thirds = a.pick(0x1.555556p-1, 0x1.5555555555555p-1);
  const Value rest =
      fma(z, polynomial(z, power_f32, power_f64), a.pick(-0x1.555556p-26, 0x1.5555555555555p-55));
  const FloatPair cubic = cube * FloatPair{two_thirds, rest};
  const FloatPair series = ordered_sum(s + s, cubic.high);
  const FloatPair total = ordered_sum(exponent * short_ln2(a).high, series.high);
  // The series' slope is 2 / (1 - z).
  const Value correction = fma(s_low, fma(z, fma(z, 2, 2), 2), fma(exponent, short_ln2(a).low, total.low));
  return ordered_sum(total.high, (correction + series.low) + cubic.low);
}

// a^y for a >= 0, unless that is 0^0, inf^0 or 1^NaN, or y is 0 and a is NaN.
Value power_of_magnitude(Value a, Value y) {
  const FloatPair logarithm = precise_log(a);
  // Outside these bounds y's size changes no result, and its products could overflow or underflow.
  const Value factor = copy_sign(at_most(at_least(abs(y), a.pick(0x1p-40, 0x1p-80)), 0x1p80), y);
  const FloatPair product =
      FloatPair{with_log_limits(a, logarithm.high), logarithm.low} * FloatPair{factor, 0};
  const auto [is_zero, argument] = limit_for_exp(product.high);
  const Value n = nearest_multiple_of_ln2(argument);
  const Value low = select(equal(argument, product.high), product.low, 0);
  const Value r = fma(n, -short_ln2(a).high, argument) + fma(n, -short_ln2(a).low, low);
  return select(is_zero, 0, scale(fma(r, polynomial(r, expm1_f32, expm1_f64), 1), n));
}

}  // namespace

Value power(Value x, Value y) {
  const Value is_whole = equal(apply(Op::Trunc, y), y);
  const Value half = apply(Op::Trunc, y) * 0.5;
  const Value is_odd = is_whole & unequal(apply(Op::Trunc, half), half);
  const Value is_complex = (x < 0) & (x > -HUGE_VAL) & !is_whole;
  const Value magnitude = power_of_magnitude(select(is_complex, std::nan(""), abs(x)), y);
  return select(equal(y, 0) | equal(x, 1), 1, select(is_odd, flip_sign(magnitude, sign_bit(x)), magnitude));
}

std::optional<Value> power_by_constant(Value x, Value exponent) {
  const std::optional<double> value = exponent.constant();
  if (!value) return std::nullopt;
  if (*value == 0) return one_from(x);
  if (!is_float(x.type())) {
    if (*value < 0) return std::nullopt;
    return multiply_out(x, x.nodes()[exponent.id()].immediate);
  }
  // As in NumPy, and unlike pow at -0 and -inf.
  if (*value == 0.5) return sqrt(x);
  if (*value == -0.5) return select(equal(x, -HUGE_VAL), 0, 1 / abs(sqrt(x)));
  if (std::abs(*value) == 1.5) {
    const Value base = *value < 0 ? 1 / x : x;
    return select(equal(x, *value < 0 ? 0 : -HUGE_VAL), HUGE_VAL, base * sqrt(base));
  }
  if (*value != std::trunc(*value) || std::abs(*value) > largest_multiplied_power) return std::nullopt;
  const int count = static_cast<int>(*value);
  if (count > 0 && count <= largest_plain_power) return multiply_out(x, count);
  if (count == -1 || count == -2) return multiply_out(1 / x, -count);
  return compensated_power(x, count);
}

// Squares and multiplies over the exponent's bits. Of a w-bit type only the low w - 2 matter, since an odd
// number to the power 2^(w-2) wraps to 1, and an even one to 0.
Value integer_power(Value x, Value exponent) {
  const int bits = (8 * bytes_of(x.type())) - 2;
  const Value one = x.with_bits(1);
  const Value is_odd = unequal(x & 1, 0);
  Value result = select(is_odd | equal(exponent >> bits, 0), one, 0);
  Value square = x;
  for (int bit = 0; bit < bits; ++bit) {
    result = select(equal(exponent & x.with_bits(u64{1} << bit), 0), result, result * square);
    square = square * square;
  }
  if (!is_signed_integer(x.type())) return result;
  // A negative power truncates to 0, except of 1 and -1.
  return select((exponent < 0) & unequal(abs(x), 1), 0, result);
}

}  // namespace kirsch::core::math
