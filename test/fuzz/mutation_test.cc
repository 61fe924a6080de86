#include <gtest/gtest.h>

#include "fuzz/readers.h"
#include "support/random.h"

namespace kirsch::core {
namespace {

std::string mutate(std::string bytes, const Reader& reader, Random& random) {
  for (i64 edits = random.between(1, 3); edits > 0; --edits) {
    const std::size_t at = random.between(0, std::ssize(bytes));
    const std::size_t length = random.between(0, 8);
    const std::string other = random.pick(reader.seeds);
    const std::size_t digit = bytes.find_first_of("0123456789", at);
    switch (random.between(0, 4)) {
      case 0:
        bytes.erase(at, length);
        break;
      case 1:
        bytes.replace(at, 1, 1, static_cast<char>(random.bits()));
        break;
      case 2:
        bytes.replace(at, length, other.substr(random.between(0, std::ssize(other)), random.between(1, 24)));
        break;
      default:
        if (digit == std::string::npos) break;
        bytes.replace(digit, 1,
                      random.pick({"0", "1", "3", "-1", "64", "4294967296", "9223372036854775807", "1e308"}));
    }
  }
  return bytes;
}

TEST(Readers, AcceptOrRefuseMutatedInputs) {
  for (const Reader& reader : all_readers()) {
    SCOPED_TRACE(reader.name);
    for (const std::string& seed : reader.seeds) EXPECT_NO_THROW(reader.read(seed)) << seed;
    const i64 count = (reader.name == "chain" || reader.name == "target" ? 1000 : 4000) * test_scale();
    i64 refused = 0;
    for (u64 seed = first_test_seed(); seed < first_test_seed() + count; ++seed) {
      Random random(seed);
      const std::string bytes = mutate(random.pick(reader.seeds), reader, random);
      try {
        reader.read(bytes);
      } catch (const Error& error) {
        ++refused;
        ASSERT_STRNE(error.what(), "") << "seed " << seed;
      } catch (const std::exception& error) {
        FAIL() << "seed " << seed << ": " << error.what() << "\n" << bytes;
      }
    }
    EXPECT_GT(refused, count / 100);
    EXPECT_LT(refused, count - (count / 100));
  }
}

}  // namespace
}  // namespace kirsch::core
