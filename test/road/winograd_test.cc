#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "front/kir.h"
#include "road/road.h"
#include "schedule/search.h"
#include "steps/steps_of.h"

namespace kirsch::core {
namespace {

using testing::HasSubstr;
using testing::Not;

// A tensor's dimensions, in a random order.
struct Dimensions {
  std::vector<std::pair<std::string, std::string>> all;  // Each one's extent and subscript.

  void shuffle(Random& random) {
    for (std::size_t left = all.size(); left > 1; --left)
      std::swap(all[left - 1], all[random.between(0, static_cast<i64>(left) - 1)]);
  }
  [[nodiscard]] std::string list(std::string_view format) const {
    std::vector<std::string> items;
    for (const auto& [extent, subscript] : all)
      items.push_back(fmt::format(fmt::runtime(format), extent, subscript));
    return fmt::format("{}", fmt::join(items, ", "));
  }
};

std::string random_convolution(Random& random, double dynamic_chance) {
  const auto size = [&](std::string_view name, i64 value) {
    return fmt::format("{} {} = {}\n", random.chance(dynamic_chance) ? "dynamic" : "size", name, value);
  };
  std::string text;
  Dimensions x;
  Dimensions w;
  Dimensions y;
  std::string reduced = "c";
  if (random.chance(0.3)) {
    text += size("N", random.between(1, 3));
    x.all = y.all = {{"N", "n"}};
  }
  const i64 windows = random.pick({1, 2, 2, 2, 2, 3});
  for (i64 n = 0; n < windows; ++n) {
    const i64 taps = windows == 3 ? random.pick({1, 2, 3}) : random.pick({3, 3, 3, 3, 3, 2, 4, 5});
    const i64 stride = random.chance(0.1) ? 2 : 1;
    const bool is_reversed = random.chance(0.15);
    const i64 padding = random.between(0, taps - 1);
    const std::string side = fmt::format("S{}", n);
    text += size(side, random.between(1, std::array{40, 13, 5}.at(windows - 1)));
    const i64 more = random.pick({taps - 1 - padding, taps - 1 - padding, i64{0}, i64{3}});
    x.all.emplace_back(fmt::format("{} * {} + {}", stride, side, more),
                       fmt::format("{} * p{} {} r{} + {}", stride, n, is_reversed ? '-' : '+', n,
                                   (is_reversed ? taps - 1 : 0) - padding));
    w.all.emplace_back(std::to_string(taps), fmt::format("r{}", n));
    y.all.emplace_back(side, fmt::format("p{}", n));
    reduced += fmt::format(", r{}", n);
  }
  if (random.chance(0.15)) {
    for (Dimensions* each : {&x, &w, &y}) each->all.emplace_back("2", "g");
  }
  const std::string channels = std::to_string(random.pick({1, 3, 16, 16, 17, 24, 32}));
  const std::string filters = std::to_string(random.pick({1, 8, 16, 19, 32, 33}));
  x.all.emplace_back(channels, "c");
  w.all.insert(w.all.end(), {{channels, "c"}, {filters, "f"}});
  y.all.emplace_back(filters, "f");
  for (Dimensions* each : {&x, &w, &y}) {
    if (random.chance(0.3)) each->shuffle(random);
  }
  const char* type = random.chance(0.8) ? "f32" : "f64";
  text += fmt::format("input x: {0}[{1}]\n{2} w: {0}[{3}]\nconst b: {0}[{4}]\ninput skip: {0}[{5}]\n", type,
                      x.list("{0}"), random.chance(0.75) ? "const" : "input", w.list("{0}"), filters,
                      y.list("{0}"));
  std::string data = "x";
  if (random.chance(0.25)) {
    std::vector<std::string> indices;
    for (std::size_t d = 0; d < x.all.size(); ++d) indices.push_back(fmt::format("i{}", d));
    text += fmt::format("let t[{0}] = tanh(x[{0}])\n", fmt::join(indices, ", "));
    data = "t";
  }
  const std::string read = fmt::format("pad({}[{}], {})", data, x.list("{1}"), random.pick({0, 0, 0, 1}));
  const std::string weight = fmt::format("w[{}]", w.list("{1}"));
  const bool is_swapped = random.chance(0.3);
  const std::string here = y.list("{1}");
  text += fmt::format("let s[{}] = sum[{}]({} * {})\n", y.list("{1} < {0}"), reduced,
                      is_swapped ? weight : read, is_swapped ? read : weight);
  text += fmt::format(
      fmt::runtime(random.pick({"output y[{0}] = s[{0}]\n", "output y[{0}] = relu(s[{0}] + b[f])\n",
                                "output y[{0}] = maximum(s[{0}] * b[f], skip[{0}]) + p0\n",
                                "output y[{0}] = s[{0}] + skip[{0}]\noutput z[{0}] = s[{0}] * 2\n",
                                "output y[{0}] = s[{0}]\noutput z = max[{0}](s[{0}])\n"})),
      here);
  return text;
}

Trial random_fast_trial(u64 seed, Scheduling scheduling, double dynamic_chance) {
  Random random(seed + 2);
  Trial trial = random_trial(seed, scheduling, dynamic_chance);
  trial.source = random_convolution(random, dynamic_chance);
  trial.is_fast = true;
  trial.data = Data::Reals;
  trial.samples = 150;
  return trial;
}

// The usual programs, whose minima and maxima now take one instruction.
Trial usual_fast_trial(u64 seed, Scheduling scheduling, double dynamic_chance) {
  Trial trial = random_trial(seed, scheduling, dynamic_chance);
  trial.is_fast = true;
  trial.data = Data::SmallIntegers;
  const auto may_be_nan = [&](const char* text) { return trial.source.find(text) != std::string::npos; };
  if (std::ranges::any_of(std::array{"/", "sqrt", "log", "**", "%", "nan", "inf", "arc", "exp", "mod"},
                          may_be_nan))
    trial.is_fast = false;
  return trial;
}

void expect_some_winograd(const std::vector<Trial>& trials, double share) {
  const auto count = std::ranges::count_if(
      trials, [](const Trial& trial) { return trial.taken.find("winograd(") != std::string::npos; });
  EXPECT_GE(static_cast<double>(count), share * static_cast<double>(trials.size()));
}

TEST_F(Road, SearchedFastConvolutions) {
  expect_some_winograd(run_random_trials(Scheduling::Searched, 80, 0, random_fast_trial), 0.1);
}
TEST_F(Road, RandomSchedulesOfFastConvolutions) {
  expect_some_winograd(run_random_trials(Scheduling::Random, 100, 0, random_fast_trial), 0.15);
}
TEST_F(Road, MutatedSchedulesOfFastConvolutions) {
  run_random_trials(Scheduling::Mutated, 30, 0, random_fast_trial);
}
TEST_F(Road, FastConvolutionsWithRunTimeSizes) {
  run_random_trials(Scheduling::Searched, 25, 0.6, random_fast_trial);
  expect_some_winograd(run_random_trials(Scheduling::Random, 40, 0.6, random_fast_trial), 0.1);
}
TEST_F(Road, FastRandomPrograms) { run_random_trials(Scheduling::Searched, 100, 0, usual_fast_trial); }

constexpr const char* layer = R"(
input x: f32[28, 28, 64]
const w: f32[3, 3, 64, 64]
output y[h < 28, v < 28, f] = sum[r, s, c](pad(x[h + r - 1, v + s - 1, c], 0) * w[r, s, c, f]))";

Schedule start_of(const std::string& source, bool is_fast = true) {
  Graph graph = KirProgram(source).elaborate();
  graph.is_fast = is_fast;
  return unscheduled(std::move(graph), typical_target(Isa::Avx2, Fit::Zen3), 1);
}

TEST(Winograd, IsChosenOnlyIfAllowedAndCheaper) {
  const auto chain_of = [](const Schedule& start) { return print_chain(steps_of(search(start))); };
  EXPECT_THAT(chain_of(start_of(layer)), HasSubstr("winograd(h=4, v=4)"));
  EXPECT_THAT(chain_of(apply_steps(start_of(layer), parse_chain("winograd(v=2)"))),
              HasSubstr("winograd(v=2)."));
  EXPECT_THAT(chain_of(start_of(layer, false)), Not(HasSubstr("winograd")));
  EXPECT_THAT(chain_of(start_of("input x: f32[30, 30, 64]\nconst w: f32[3, 3, 64]\n"
                                "output y[h < 28, v < 28, c] = sum[r, s](x[h + r, v + s, c] * w[r, s, c])")),
              Not(HasSubstr("winograd")));
}

TEST(Winograd, SaysWhyItIsRefused) {
  const auto refusal = [](const Schedule& start, const std::string& chain) -> std::string {
    try {
      apply_steps(start, parse_chain(chain));
    } catch (const Error& error) {
      return error.what();
    }
    return "no refusal";
  };
  EXPECT_THAT(refusal(start_of(layer, false), "winograd(h=4)"), HasSubstr("needs math=\"fast\""));
  EXPECT_THAT(refusal(start_of(layer), "winograd()"), HasSubstr("one or two indices"));
  EXPECT_THAT(refusal(start_of(layer), "winograd(h=3)"), HasSubstr("add up to 5 or 7"));
  EXPECT_THAT(refusal(start_of(layer), "winograd(f=4)"), HasSubstr("slides in steps of 1"));
  EXPECT_THAT(refusal(start_of(layer), "winograd(q=4)"), HasSubstr("q= is no argument"));
  EXPECT_THAT(refusal(start_of(layer), "winograd(h=4).fuse()"), HasSubstr("already rewritten"));
  EXPECT_THAT(refusal(start_of(layer), "winograd(h=4).winograd(v=4)"), HasSubstr("already rewritten"));
  EXPECT_THAT(refusal(start_of(layer), "pipeline().winograd(h=4)"), HasSubstr("no other step"));
  EXPECT_THAT(refusal(start_of("input x: f32[9]\noutput y[i] = x[i]"), "winograd(i=4)"),
              HasSubstr("sum of x[i + r] * w[r]"));
}

}  // namespace
}  // namespace kirsch::core
