#include <cmath>

#include "front/kir.h"
#include "road/road.h"
#include "schedule/search.h"
#include "support/examples.h"
#include "target/host.h"

namespace kirsch::core {
namespace {

TEST_F(Road, SearchedSchedulesOfRandomPrograms) { run_random_trials(Scheduling::Searched, 200); }
TEST_F(Road, NaiveSchedulesOfRandomPrograms) { run_random_trials(Scheduling::Completed, 100); }
TEST_F(Road, RandomSchedulesOfRandomPrograms) { run_random_trials(Scheduling::Random, 300); }
TEST_F(Road, RandomToySchedulesOfRandomPrograms) { run_random_trials(Scheduling::RandomOnToy, 100); }

TEST_F(Road, RunnersUpOfRandomPrograms) { run_random_trials(Scheduling::RunnerUp, 50); }
TEST_F(Road, MutatedSchedulesOfRandomPrograms) { run_random_trials(Scheduling::Mutated, 100); }

TEST_F(Road, SearchedSchedulesWithRunTimeSizes) { run_random_trials(Scheduling::Searched, 200, 0.6); }
TEST_F(Road, NaiveSchedulesWithRunTimeSizes) { run_random_trials(Scheduling::Completed, 100, 0.6); }
TEST_F(Road, RandomSchedulesWithRunTimeSizes) { run_random_trials(Scheduling::Random, 300, 0.6); }
TEST_F(Road, ToySchedulesWithRunTimeSizes) { run_random_trials(Scheduling::RandomOnToy, 50, 0.6); }
TEST_F(Road, RunnersUpWithRunTimeSizes) { run_random_trials(Scheduling::RunnerUp, 30, 0.6); }
TEST_F(Road, MutatedSchedulesWithRunTimeSizes) { run_random_trials(Scheduling::Mutated, 100, 0.6); }

TEST_F(Road, SearchedNarrowPrograms) { run_random_trials(Scheduling::Searched, 300, 0, random_narrow_trial); }
TEST_F(Road, RandomSchedulesOfNarrowPrograms) {
  run_random_trials(Scheduling::Random, 150, 0, random_narrow_trial);
}
TEST_F(Road, RunnersUpOfNarrowPrograms) {
  run_random_trials(Scheduling::RunnerUp, 30, 0, random_narrow_trial);
}
TEST_F(Road, MutatedSchedulesOfNarrowPrograms) {
  run_random_trials(Scheduling::Mutated, 60, 0, random_narrow_trial);
}
TEST_F(Road, SearchedNarrowProgramsWithRunTimeSizes) {
  run_random_trials(Scheduling::Searched, 100, 0.6, random_narrow_trial);
}
TEST_F(Road, RandomNarrowSchedulesWithRunTimeSizes) {
  run_random_trials(Scheduling::Random, 60, 0.6, random_narrow_trial);
}

// These searches fail if a schedule costs less than its bound.
TEST_F(Road, BoundsAllowForHoistedLoadsAndWiderVectors) {
  expect_matches("input x: f16[40000]\ninput s: f64[]\noutput y = f16(sum[k](x[k])) * f16(s)");
  expect_matches(
      "input x: f32[2, 16, 65]\ninput w: f32[16, 65, 12] strides(1576, 0, 2)\n"
      "output y[i, j] = sum[a, b](x[i, a, b] * w[a, b, j])",
      {.has_tiny_caches = true, .seed = 374});
}

TEST_F(Road, BoundsAllowForAFactorInABuffer) {
  // The factor repeats along a stride of 0.
  expect_matches(
      "input a: f32[33, 7]\ninput b: bf16[33, 7] strides(0, 34)\n"
      "output y[i] = sum[k](f64(a[i, k]) * (f64(b[i, k]) % f64(b[i, k])))");
  // It repeats along indices that only the output has.
  expect_matches(
      "input x: i16[1, 1, 8]\ninput p: i16[]\nconst w: i16[3, 3, 8]\nconst z: i8[8] col_major\n"
      "output y[h < 7, v < 6, c] = "
      "sum[r, s]((i32(pad(x[h + 2 * r - 1, v + s - 1, c], p)) + i32(p)) * (i32(w[r, s, c]) + i32(z[c])))");
  // Once the weights are in a buffer, the terms in the padding are left out.
  expect_matches(
      "input x: u8[1, 1, 20]\ninput w: u8[21, 20, 3, 3]\noutput y[h < 4, v < 6, f] = "
      "sum[c, r, s](i32(pad(x[h + r - 1, v + s - 1, c], 0)) * (i32(w[f, c, r, s]) >> 1))",
      {.chain = "arrange().search()", .has_tiny_caches = true, .alignment_bytes = 0});
}

TEST_F(Road, Examples) {
  const std::map<std::string, std::string> sizes = {{"adam", "N = 1003"},
                                                    {"attention", "H = 2, S = 37, D = 9"},
                                                    {"blur", "H = 35, W = 70"},
                                                    {"conv_relu_pool", "H = 6, W = 10, C = 3, F = 17"},
                                                    {"dense", "M = 13, K = 31, N = 67"},
                                                    {"distances", "M = 13, N = 35, D = 19"},
                                                    {"layernorm", "R = 19, C = 130"},
                                                    {"min_plus", "N = 23"},
                                                    {"softmax", "R = 19, C = 101"}};
  for (const auto& [name, small] : sizes) {
    std::string source = example_source(name);
    const std::size_t first = source.find("size ") + 5;
    source.replace(first, source.find('\n', first) - first, small);
    expect_matches(source, {.data = Data::Reals});
    expect_matches(source, {.has_tiny_caches = true, .data = Data::Reals, .seed = 1});
  }
}

TEST_F(Road, EveryTailStaysInsideItsTensors) {
  for (int length = 0; length <= 67; ++length) {
    for (const char* program :
         {"input a: f32[N]\ninput b: u8[N]\noutput y[i] = a[i] * b[i]\noutput z[i] = b[i] + 1",
          "input a: f64[3, N]\noutput y[i] = sum[k](a[i, k])", "input a: f32[3, N]\noutput y[k, i] = a[i, k]",
          "input a: f32[3, 4]\ninput b: f32[4, N]\noutput y[i, j] = sum[k](a[i, k] * b[k, j])"}) {
      expect_matches(fmt::format("size N = {}\n{}", length, program),
                     {.alignment_bytes = 0, .seed = static_cast<u64>(length)});
    }
  }
}

TEST_F(Road, AFarLeadingDimension) {
  expect_matches(
      "input a: f64[126, 126] strides(1, 31509)\ninput b: f64[126, 1] strides(1, 31509)\n"
      "output y[i, j]: strides(1, 31509) = sum[k](a[i, k] * b[k, j])");
}

TEST_F(Road, AReductionVectorisedByHand) {
  expect_matches("input x: f32[64, 64]\noutput y[i] = sum[k](x[i, k])",
                 {.chain = R"(tile(i=1).move_output("reg", lanes="k").complete())"});
}

TEST_F(Road, SizesZeroAndOne) {
  expect_values(
      "input a: f32[10, 0]\ninput b: f32[0]\ninput bias: f32[10]\noutput y[i] = sum[k](a[i, k] * b[k]) + "
      "bias[i]",
      {{"bias", {1, 2, 3}}}, {1, 2, 3});
  expect_matches("input s: f32[]\ninput x: f32[0, 2, 2]\noutput y[i, j, k] = s + x[i, j, k]");
  expect_values("input x: f32[1, 3]\noutput y[j] = sum[i](x[i, j])", {{"x", {1, 2, 3}}}, {1, 2, 3});
}

TEST_F(Road, Broadcasts) {
  for (const auto& [a, b] : {std::pair(1, 28), std::pair(1, 1), std::pair(28, 1)}) {
    expect_matches(fmt::format("input a: f32[2, 4, {}]\ninput b: f32[2, 4, {}]\noutput y[i, j, k < {}] = "
                               "a[i, j, {}] - b[i, j, {}]",
                               a, b, std::max(a, b), a == 1 ? "0" : "k", b == 1 ? "0" : "k"),
                   {.alignment_bytes = 0});
  }
}

TEST_F(Road, Strides) {
  expect_matches("input x: f64[300, 1000] strides(-2000, 2) offset(598000)\noutput y[i, j] = x[i, j] - 0.25",
                 {.data = Data::Reals});
  expect_matches(
      "input a: i8[1, 512] strides(0, 1)\ninput b: i8[512, 512]\noutput y[i, j] = sum[k](a[i, k] * b[k, j])",
      {.data = Data::Reals});
  expect_values(
      "input a: f32[3, 1] strides(3, 1)\ninput b: f32[3, 1] strides(3, 1)\noutput y[h < 1, w < 1] = sum[r, "
      "s](a[h + r, w + s] * b[r, s])",
      {{"a", {2, 1, 0}}, {"b", {0, 3, 1}}}, {3});
  expect_matches("input x: f64[100]\noutput y[i] = x[i] * 2", {.alignment_bytes = 1});
}

TEST_F(Road, AnOutputsOldContentsAreIgnored) {
  expect_matches("input a: f32[7, 5]\ninput b: f32[5, 17]\noutput y[i, j] = sum[k](a[i, k] * b[k, j])");
}

TEST_F(Road, ANaNInAnyLaneIsTheMaximum) {
  constexpr int length = 37;
  Values rows(std::size_t{length} * length, 1);
  for (std::size_t i = 0; i < length; ++i) rows[i * (length + 1)] = NAN;
  for (const char* subscripts : {"i, k", "k, i"}) {
    expect_values(fmt::format("input x: f32[37, 37]\noutput y[i] = max[k](x[{}])", subscripts), {{"x", rows}},
                  {NAN});
  }
}

TEST_F(Road, SpecialValues) {
  const auto function = [](const char* body) {
    return fmt::format("input x: f32[20]\noutput y[i] = {}", body);
  };
  expect_values(function("relu(x[i])"), {{"x", {NAN}}}, {NAN});
  expect_values(function("exp(x[i])"), {{"x", {NAN}}}, {NAN});
  expect_values(function("tanh(x[i])"), {{"x", {100, -100, 1e4, -1e4}}}, {1, -1});
  expect_values(function("gelu(x[i])"), {{"x", {10.5}}}, {10.5});
  expect_values(function("gelu(x[i])"), {{"x", {HUGE_VAL}}}, {HUGE_VAL});
  expect_values(function("log1p(exp(x[i]))"), {{"x", {-75}}}, {2.678637e-33}, 1e-6);
  expect_values(function("x[i] * 2.0 ** -124"), {{"x", {0.1875}}}, {0.1875 * 0x1p-124});
  expect_values(example_source("layernorm"), {{"x", {1234}}, {"skip", {0}}, {"bias", {0}}}, {0});
  Values row(1000, 0);
  std::fill_n(row.begin(), 500, -HUGE_VAL);
  Values shares(1000, 0.002);
  std::fill_n(shares.begin(), 500, 0);
  std::string softmax = example_source("softmax");
  expect_values(softmax.replace(softmax.find("4096"), 4, "3"), {{"x", row}}, shares, 1e-6);
}

TEST_F(Road, Integers) {
  expect_values("input x: u8[2]\ninput w: i8[2]\noutput y = sum[k](x[k] * w[k])",
                {{"x", {255}}, {"w", {127}}}, {64770});
  expect_values("input x: u8[1]\ninput w: i8[1]\noutput y = sum[k]((x[k] - 128) * w[k])",
                {{"x", {3}}, {"w", {1}}}, {-125});
  expect_values("input a: i32[2]\ninput b: i32[2]\noutput y[i] = a[i] // b[i]",
                {{"a", {-0x1p31, 5}}, {"b", {-1, 0}}}, {-0x1p31, 0});
}

TEST_F(Road, LongSums) {
  if (test_scale() > 1) {
    expect_values("input x: f32[20000000, 2]\noutput y[j] = sum[i](x[i, j])", {{"x", {1}}}, {2e7});
    expect_values("input x: f32[20000000]\noutput y = sum[i](x[i])", {{"x", {0.1}}}, {2e6}, 1e-4);
  }
  expect_values("input x: f32[2]\noutput y[j] = sum[i < 20000000](x[j])", {{"x", {1}}}, {2e7});
  expect_values("input x: f32[1000]\noutput y = sum[n < 20000, i](x[i])", {{"x", {0.1}}}, {2e6}, 1e-4);
}

TEST_F(Road, Convolutions) {
  expect_matches(
      "input x: f32[4, 32, 32]\nconst w: f32[4, 4, 3, 3]\nconst b: f32[4]\n"
      "output y[f, h < 32, v < 36] = sum[c, r, s](pad(x[c, h + r - 1, v + s - 3], 0) * w[f, c, r, s]) + "
      "b[f]");
  expect_matches(
      fmt::format("input x: f32[136, 136, {0}]\nconst w: f32[3, 3, {0}]\n"
                  "output y[h < 65, v < 65, c] = sum[r, s](x[2 * h + 3 * r, 2 * v + 3 * s, c] * w[r, s, c])",
                  test_scale() > 1 ? 72 : 5));
  expect_matches(
      "input x: f32[4, 6, 6]\nconst w: f32[16, 2, 3, 3]\n"
      "output y[f, h < 4, v < 4] = sum[c, r, s](x[f // 8 * 2 + c, h + r, v + s] * w[f, c, r, s])");
}

// Depthwise layers and poolings, whose register tiles share the loads of overlapping windows.
TEST_F(Road, WindowsOfRandomPrograms) {
  for (u64 seed = first_test_seed(); seed < first_test_seed() + (30 * test_scale()) && !HasFailure();
       ++seed) {
    Random random(seed);
    Trial trial = random_trial(seed, random.pick({Scheduling::Searched, Scheduling::RunnerUp}));
    const std::string pixel =
        fmt::format("pad(x[{} * h + r - {}, {} * v + s - {}, c], {})", random.between(1, 2),
                    random.between(0, 2), random.between(1, 2), random.between(0, 2), random.pick({0, 0, 1}));
    const i64 rows = random.between(1, 3);
    const i64 columns = random.between(1, 5);
    trial.source = fmt::format(
        "input x: {0}[{1}, {2}, {3}]\nconst w: {0}[{4}, {5}, {3}]\noutput y[h < {6}, v < {7}, c] = {8}",
        random.pick({"f32", "f32", "f64", "i32"}), random.between(2, 8), random.between(2, 14),
        random.between(2, 36), rows, columns, random.between(1, 7), random.between(1, 13),
        random.chance(0.6) ? fmt::format("sum[r, s]({} * w[r, s, c])", pixel)
                           : fmt::format("{}[r < {}, s < {}]({}) + w[0, 0, c]", random.pick({"max", "sum"}),
                                         rows, columns, pixel));
    expect_right(trial);
  }
}

TEST_F(Road, WideWindowsAndOddBlocks) {
  expect_matches("input x: f32[70]\ninput w: f32[50]\noutput y[i < 119] = sum[k](pad(x[i - k], 0) * w[k])");
  expect_matches(
      "input x: f32[4, 4, 4]\nconst w: f32[5, 3, 3, 8]\n"
      "output y[d < 4, h < 4, v < 4, f] = sum[q, r, s](pad(x[d + q - 2, h + r - 1, v + s - 1], 0) * w[q, r, "
      "s, f])");
  expect_matches(
      "input x: f32[20, 50] blocked(1, 3)\ninput w: f32[50, 23] blocked(0, 7)\n"
      "output y[i, j]: blocked(1, 5) = sum[k](x[i, k] * w[k, j])");
}

TEST_F(Road, EqualLayersKeepTheirOwnWeightsAndNames) {
  std::string source = "input t0: f32[9, 24]\n";
  for (int n = 1; n <= 3; ++n) {
    source += fmt::format(
        "const w{0}: f32[24, 24]\n"
        "let p{0}[i, j] = sum[k](t{1}[i, k] * w{0}[j, k])\n"
        "let m{0}[i] = max[j](p{0}[i, j])\n"
        "let t{0}[i, j] = p{0}[i, j] - m{0}[i]\n",
        n, n - 1);
  }
  expect_matches(source + "output y[i, j] = t3[i, j]", {.has_tiny_caches = true});
}

TEST_F(Road, ManyInputsAndLiveValues) {
  for (const int count : {32, 400, 650}) {
    std::string source;
    std::string sum = "output y[i] = x0[i]";
    for (int n = 0; n < count; ++n) source += fmt::format("input x{}: f32[37]\n", n);
    for (int n = 1; n < count; ++n) sum += fmt::format(" + x{}[i]", n);
    expect_matches(source + sum);
  }
  std::string forwards = "0";
  std::string backwards = "0";
  for (int n = 1; n <= 100; ++n) {
    forwards += fmt::format(" + (x[i] + {})", n);
    backwards = fmt::format("maximum({}, (x[i] + {}) * s[i])", backwards, 101 - n);
  }
  expect_matches(fmt::format("input x: f32[37]\ninput s: f32[37]\nlet t[i] = {}\noutput y[i] = t[i] - {}",
                             forwards, backwards));
}

TEST_F(Road, PastTwoToThe31Elements) {
  if (test_scale() == 1) GTEST_SKIP() << "takes 2 GiB; set KIRSCH_TEST_SCALE";
  const Graph graph = KirProgram("input x: u8[32775, 65536]\noutput y[i] = max[k](x[i, k])").elaborate();
  constexpr i64 rows = 32775;
  constexpr i64 columns = 65536;
  const GuardedBuffer x(rows * columns, Flush::Back);
  std::memset(x.data(), 0, rows * columns);
  for (i64 row = 0; row < rows; ++row) x.data()[(row * columns) + (row * 7 % columns)] = std::byte(row % 251);
  for (const Isa isa : runnable_isas()) {
    const GuardedTensor y(graph.tensors[1], Flush::Back);
    ASSERT_EQ(run_schedule(search(unscheduled(graph, host_target(isa), 2)), isa, {x.data(), y.data()}), "");
    for (i64 row = 0; row < rows; ++row) ASSERT_EQ(y.at({row}), row % 251);
  }
}

TEST_F(Road, AGatherOutOfRangeFailsTheCall) {
  const Graph graph =
      KirProgram("input table: f32[5, 20]\ninput ids: i64[19]\noutput y[i, j] = table[ids[i], j]")
          .elaborate();
  for (const Isa isa : runnable_isas()) {
    const Schedule schedule = search(unscheduled(graph, host_target(isa), 1));
    GuardedTensors tensors(graph, 0);
    tensors["ids"].fill({-5, 4});
    EXPECT_EQ(run_schedule(schedule, isa, tensors.addresses()), "");
    for (const double bad : {5.0, -6.0, 1e15}) {
      Values ids(19, 0);
      ids.back() = bad;
      tensors["ids"].fill(ids);
      EXPECT_EQ(run_schedule(schedule, isa, tensors.addresses()), graph.checks.at(0));
    }
  }
}

}  // namespace
}  // namespace kirsch::core
