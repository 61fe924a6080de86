#pragma once

#include <gtest/gtest.h>

#include "emit/avoid_bochs_faults.h"
#include "emit/x86.h"
#include "support/bochs.h"
#include "target/host.h"

namespace kirsch::core {

class X86Test : public testing::TestWithParam<Isa> {
 protected:
  static int vector_bytes() { return vector_bytes_of(GetParam()); }

  static void try_seeds(i64 count, const std::function<void(Trial&)>& build) {
    if (!can_run(GetParam())) GTEST_SKIP() << "this processor lacks the instruction set";
    count = affordable_seeds(count);
    for (u64 seed = first_test_seed(); seed < first_test_seed() + (count * test_scale()); ++seed) {
      Trial trial(seed);
      build(trial);
      drop_statements_that_bochs_fails(trial, GetParam());
      ASSERT_EQ(trial.fault(*compile_x86(trial.module(), GetParam())), "") << "seed " << seed;
    }
  }

  static std::string listing_of(const Trial& trial) {
    std::string text;
    for (const ListingLine& line : list_x86(trial.module(), GetParam())) text += line.text + "\n";
    return text;
  }

  // The instructions of the first loop that holds no other.
  static std::string inner_loop_of(const Trial& trial) {
    const std::string text = listing_of(trial);
    const std::size_t end = text.find("jnz .loop");
    const std::size_t begin = text.find('\n', text.rfind("\n.loop", end) + 1) + 1;
    return text.substr(begin, text.find('\n', end) + 1 - begin);
  }
};

inline int count_of(std::string_view part, std::string_view text) {
  int count = 0;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

}  // namespace kirsch::core
