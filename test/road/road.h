#pragma once

#include <gtest/gtest.h>

#include <map>

#include "road/trial.h"

namespace kirsch::core {

// The fixture of the tests that take programs all the way to running code.
class Road : public testing::Test {
 protected:
  void SetUp() override;

  // Returns the trial as it ended, with its chain and the number of its runs.
  static Trial expect_right(Trial trial);
  // Stops at the first that fails.
  static std::vector<Trial> run_random_trials(Scheduling scheduling, i64 count, double dynamic_chance = 0,
                                              decltype(&random_trial) make = random_trial);

  // Searched, on each instruction set, against the interpreter.
  static void expect_matches(const std::string& source, Trial trial = {});

  using Values = std::vector<double>;
  using Inputs = std::map<std::string, Values>;

  // Expects the elements of `y` to repeat `expected`, within `relative_error`, when the inputs repeat theirs.
  static void expect_values(const std::string& source, const Inputs& inputs, const Values& expected,
                            double relative_error = 0);
};

}  // namespace kirsch::core
