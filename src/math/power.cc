#include <cmath>

#include "math/functions.h"

namespace kirsch::core::math {
namespace {

// Past this, the roundings of plain multiplies could add up to more than the error bound.
constexpr int largest_plain_power = 4;
constexpr int largest_multiplied_power = 32;

// A number held as the unevaluated sum of two floats.
struct FloatPair {
  Value high;
  Value low;
};

FloatPair operator*(FloatPair a, FloatPair b) {
  const Value high = a.high * b.high;
  Value low = fma(a.high, b.high, -high);
  if (!a.low.is_literal()) low = fma(a.low, b.high, low);
  if (!b.low.is_literal()) low = fma(a.high, b.low, low);
  return {high, low};
}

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
  const Value one = x.with_bits(bits_of(1, x.type()));
  return select(equal(x, x), one, one);
}

}  // namespace

std::optional<Value> power_by_constant(Value x, Value exponent) {
  const std::optional<double> value = exponent.constant();
  if (!value) return std::nullopt;
  if (*value == 0) return one_from(x);
  if (!is_float(x.type())) {
    if (*value < 0) return std::nullopt;
    return multiply_out(x, x.nodes()[exponent.id()].immediate);
  }
  if (*value == 0.5) return sqrt(x);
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
