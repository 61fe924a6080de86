#pragma once

#include <initializer_list>
#include <iterator>

#include "graph/dtype.h"

namespace kirsch::core {

// The same numbers for the same seed, with any standard library.
class Random {
 public:
  explicit Random(u64 seed) : state_(mix_hash(seed, 1)) {}

  u64 bits() { return mix_hash(mix_hash(++state_, 0), 0); }
  // Both ends included.
  i64 between(i64 low, i64 high) { return low + static_cast<i64>(bits() % static_cast<u64>(high - low + 1)); }
  // In [0, 1).
  double fraction() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
  bool chance(double probability) { return fraction() < probability; }
  template <class Range>
  auto pick(const Range& choices) {
    return *(std::begin(choices) + between(0, std::ssize(choices) - 1));
  }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return pick<std::initializer_list<T>>(choices);
  }

 private:
  u64 state_;
};

enum class Data : std::uint8_t {
  SmallIntegers,  // -3 to 3, or 0 to 3: sums of products are exact.
  Reals,          // Floats in (-2, 2); integers over their whole range.
  Extremes,       // Those, and one in eight a NaN, an infinity, a zero, a subnormal or an end of the range.
  Ends,           // Integers are nearly all the least or the most of their type; floats are as Reals.
};

u64 random_bits(Random& random, DType type, Data data);

// KIRSCH_TEST_SCALE, or 1: what random tests multiply their counts by.
i64 test_scale();
// KIRSCH_TEST_SEED, or 0: the seed that random tests count up from.
u64 first_test_seed();

}  // namespace kirsch::core
