#include "support/random.h"

#include <cmath>
#include <cstdlib>
#include "graph/formula.h"

namespace kirsch::core {
namespace {

u64 number_in_environment(const char* name, u64 otherwise) {
  const char* text = std::getenv(name);
  return text == nullptr ? otherwise : std::strtoull(text, nullptr, 10);
}

}  // namespace

u64 random_bits(Random& random, DType type, Data data) {
  if (type == DType::Bool) return random.bits() & 1;
  if (data == Data::SmallIntegers) {
    return bits_of_integer(random.between(is_float(type) || is_signed_integer(type) ? -3 : 0, 3), type);
  }
  const u64 sign = u64{1} << (8 * bytes_of(type) - 1);
  if (data == Data::Ends && !is_float(type) && random.chance(0.95))
    return identity_of(random.chance(0.5) ? Op::Minimum : Op::Maximum, type);
  if (data == Data::Extremes && random.chance(0.125)) {
    if (!is_float(type)) return random.pick({u64{0}, u64{1}, sign, sign - 1, bits_of_integer(-1, type)});
    const u64 infinity = bits_of(HUGE_VAL, type);
    return random.pick({u64{0}, u64{1}, infinity, infinity - 1, bits_of(std::nan(""), type)}) |
           (random.bits() & sign);
  }
  return is_float(type) ? bits_of((4 * random.fraction()) - 2, type)
                        : bits_of_integer(static_cast<i64>(random.bits()), type);
}

i64 test_scale() { return static_cast<i64>(number_in_environment("KIRSCH_TEST_SCALE", 1)); }
u64 first_test_seed() { return number_in_environment("KIRSCH_TEST_SEED", 0); }

}  // namespace kirsch::core
