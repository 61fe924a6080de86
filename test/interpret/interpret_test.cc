#include "interpret/interpret.h"

#include <gtest/gtest.h>

#include "front/kir.h"
#include "support/guarded.h"
#include "support/random_program.h"

namespace kirsch::core {
namespace {

using Values = std::vector<double>;

// The elements of `y`, when `x` holds 1, 2, 3 and so on.
Values interpreted(const std::string& source) {
  const Graph graph = KirProgram(source).elaborate();
  GuardedTensors tensors(graph, 0);
  tensors["x"].fill({1, 2, 3, 4, 5, 6});
  interpret(graph, tensors.addresses());
  return tensors["y"].values();
}

TEST(Interpret, GivesKnownResults) {
  EXPECT_EQ(interpreted("input x: f32[2, 3] col_major\noutput y[i, j] = sum[k](x[i, k] * x[j, k])"),
            (Values{14, 32, 32, 77}));
  EXPECT_EQ(interpreted("input x: i8[3]\noutput y[i < 4] = pad(x[i - 1], 9) * 2 + i"), (Values{18, 3, 6, 9}));
  EXPECT_EQ(interpreted("input x: i32[3]\nlet t[i < 4] = i * i\noutput y[i] = t[-x[i]]"), (Values{9, 4, 1}));
  EXPECT_EQ(interpreted("input x: f64[2, 3] blocked(1, 2)\noutput y[n < 6] = x[n % 2, n // 2]"),
            (Values{1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(interpreted("input x: f32[2]\noutput y[i] = sum[k < 0](x[i]) + x[i]"), (Values{1, 2}));
}

TEST(Interpret, RefusesWithTheMessageOfAFailedCheck) {
  const Graph graph = KirProgram("input x: i32[3]\noutput y[i] = x[x[i]]").elaborate();
  GuardedTensors tensors(graph, 0);
  tensors["x"].fill({3});
  try {
    interpret(graph, tensors.addresses());
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.what(), graph.checks.at(0) + ", and is 3");
  }
}

TEST(Interpret, FindsEachKindOfFault) {
  const Graph graph = KirProgram("input x: i32[3]\noutput y[i]: strides(2) = x[i] + 1").elaborate();
  GuardedTensors tensors(graph, 0);
  tensors["x"].fill({5});
  interpret(graph, tensors.addresses());
  EXPECT_EQ(tensors.fault(), "");
  static_cast<int*>(tensors["y"].data())[4] = 7;
  EXPECT_EQ(tensors.fault(), "y[2] is 7, and should be 6");
  EXPECT_EQ(tensors.fault(2), "y[2] is 7, and should be 6");
  static_cast<int*>(tensors["y"].data())[1] = 0;
  EXPECT_EQ(tensors.fault(), "a write fell outside the elements of y");
  tensors["x"].fill({6});
  EXPECT_EQ(tensors.fault(), "the input x was written");
}

TEST(Interpret, SamplesAHugeProgramWithoutRunningIt) {
  const Graph graph =
      KirProgram("let t[i < 1000000, j < 1000000] = i - j\noutput y[i < 1000] = t[1000 * i, 7]").elaborate();
  GuardedTensors tensors(graph, 0);
  Interpreter interpreter(graph, tensors.addresses());
  const auto y = std::ranges::find(graph.tensors, "y", &TensorInfo::name) - graph.tensors.begin();
  EXPECT_EQ(interpreter.element(static_cast<int>(y), {999}).bits, 998993);
}

TEST(Interpret, GivesTheSameElementsOnDemand) {
  for (u64 seed = first_test_seed(); seed < first_test_seed() + (200 * test_scale()); ++seed) {
    const std::string source = random_program(seed, {.most_points = 200});
    const Graph graph = KirProgram(source).elaborate();
    GuardedTensors tensors(graph, seed, Data::Extremes);
    interpret(graph, tensors.addresses());
    ASSERT_EQ(tensors.fault(20), "") << "KIRSCH_TEST_SEED=" << seed << "\n" << source;
  }
}

}  // namespace
}  // namespace kirsch::core
