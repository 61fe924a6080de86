#pragma once

#include "math/value.h"

namespace kirsch::core::math {

// A number held as the unevaluated sum of two floats. A literal `low` must be 0, and costs nothing.
struct FloatPair {
  Value high;
  Value low;
};

inline FloatPair operator*(FloatPair a, FloatPair b) {
  const Value high = a.high * b.high;
  Value low = fma(a.high, b.high, -high);
  if (!a.low.is_literal()) low = fma(a.low, b.high, low);
  if (!b.low.is_literal()) low = fma(a.high, b.low, low);
  return {high, low};
}

// Exact, if `larger` is 0 or no smaller in magnitude.
inline FloatPair ordered_sum(Value larger, Value smaller) {
  const Value high = larger + smaller;
  return {high, smaller - (high - larger)};
}

}  // namespace kirsch::core::math
