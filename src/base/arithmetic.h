#pragma once

#include <cstdint>

#include "base/error.h"

namespace kirsch::core {

using i64 = std::int64_t;
using u64 = std::uint64_t;

// For `value` >= 0 and `divisor` > 0.
constexpr i64 ceil_div(i64 value, i64 divisor) { return value / divisor + (value % divisor != 0 ? 1 : 0); }
constexpr i64 round_up(i64 value, i64 multiple) { return ceil_div(value, multiple) * multiple; }

inline i64 checked_add(i64 a, i64 b) {
  i64 sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) refuse("a size or offset overflows 64 bits: {} + {}", a, b);
  return sum;
}

inline i64 checked_multiply(i64 a, i64 b) {
  i64 product = 0;
  if (__builtin_mul_overflow(a, b, &product)) refuse("a size or offset overflows 64 bits: {} * {}", a, b);
  return product;
}

constexpr u64 mix_hash(u64 seed, u64 value) {
  const u64 product = (seed ^ value) * 0x9e3779b97f4a7c15U;
  return product ^ (product >> 29);
}

}  // namespace kirsch::core
