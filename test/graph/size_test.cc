#include "graph/size.h"

#include <gtest/gtest.h>

#include "support/random.h"

namespace kirsch::core {
namespace {

// A Size, beside its values at a few points, which plain arithmetic gives.
struct Sample {
  Size size;
  std::vector<i64> values;
};

constexpr i64 most_value = 9;

// The values of the two symbols at a point. The second is at least 1.
std::array<i64, 2> point(i64 number) { return {number / most_value, (number % most_value) + 1}; }

Sample tabulated(Size size, const std::function<i64(i64)>& value_at) {
  Sample sample{size, {}};
  for (i64 number = 0; number < (most_value + 1) * most_value; ++number)
    sample.values.push_back(value_at(number));
  return sample;
}

Sample draw(Random& random, int depth) {
  const i64 kind = random.between(0, depth == 0 ? 2 : 8);
  const i64 constant = random.between(-5, 5);
  if (kind == 2) return tabulated(constant, [&](i64) { return constant; });
  if (kind < 2) {
    const Symbol symbol{static_cast<int>(kind), 4, kind, kind == 0 ? no_bound : most_value,
                        kind == 0 ? "m" : "n"};
    return tabulated(Size::of(symbol), [&](i64 at) { return point(at).at(kind); });
  }
  const Sample a = draw(random, depth - 1);
  const Sample b = draw(random, depth - 1);
  const i64 divisor = random.between(1, 4);
  switch (kind) {
    case 3:
      return tabulated(a.size + b.size, [&](i64 at) { return a.values[at] + b.values[at]; });
    case 4:
      return tabulated(a.size - b.size, [&](i64 at) { return a.values[at] - b.values[at]; });
    case 5:
      return tabulated(a.size * b.size, [&](i64 at) { return a.values[at] * b.values[at]; });
    case 6:
      return tabulated(minimum(a.size, b.size), [&](i64 at) { return std::min(a.values[at], b.values[at]); });
    case 7:
      return tabulated(maximum(a.size, b.size), [&](i64 at) { return std::max(a.values[at], b.values[at]); });
    default:
      return tabulated(floor_div(a.size, divisor), [&](i64 at) {
        return (a.values[at] / divisor) - (a.values[at] % divisor < 0 ? 1 : 0);
      });
  }
}

TEST(Size, KeepsItsValuesAndClaimsOnlyWhatHolds) {
  int proofs = 0;
  for (u64 seed = first_test_seed(); seed < first_test_seed() + (2000 * test_scale()); ++seed) {
    Random random(seed);
    const Sample a = draw(random, 3);
    const Sample b = draw(random, 2);
    SCOPED_TRACE(fmt::format("KIRSCH_TEST_SEED={}: {} and {}", seed, a.size, b.size));
    const bool is_proved = is_at_most(a.size, b.size);
    proofs += is_proved && !a.size.is_fixed() ? 1 : 0;
    for (i64 at = 0; at < std::ssize(a.values); ++at) {
      const i64 value = a.values[at];
      ASSERT_EQ(evaluate(a.size, point(at)), value);
      ASSERT_TRUE(a.size.least() <= value && value <= a.size.most());
      ASSERT_TRUE(value == 0 || value % a.size.divisor() == 0);
      ASSERT_TRUE(!is_proved || value <= b.values[at]);
    }
  }
  EXPECT_GT(proofs, 50);
}

TEST(Size, HasANormalForm) {
  const Size n = Size::of({.typical = 56, .name = "n"});
  EXPECT_EQ((n + 1) * (n - 1), (n * n) - 1);
  EXPECT_EQ(floor_div(floor_div(n + 1, 2) + 1, 2), floor_div(n + 3, 4));
  EXPECT_TRUE(is_at_most(floor_div(n, 2) * 2, n));
  EXPECT_FALSE(is_at_most(n, floor_div(n, 2) * 2));
}

}  // namespace
}  // namespace kirsch::core
