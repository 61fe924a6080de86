#include "timing.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>

#include "math/run_formula.h"

namespace kirsch::core {
namespace {

constexpr int timed_length = 1024;
constexpr int timed_rounds = 5;
constexpr int random_argument_count = 100;

double nanoseconds_an_element(const CompiledFormula& kernel, DType type, Arguments arguments) {
  alignas(64) std::array<std::array<char, timed_length * sizeof(double)>, 3> arrays;
  const std::size_t bytes = bytes_of(type);
  for (const int k : {0, 1}) {
    for (int i = 0; i < timed_length; ++i) std::memcpy(&arrays[k][i * bytes], &arguments[k], bytes);
  }
  constexpr int calls = 4;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < calls; ++i)
    kernel.run(arrays[0].data(), arrays[1].data(), arrays[2].data(), timed_length);
  const std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - start;
  return elapsed.count() / (calls * timed_length);
}

}  // namespace

FunctionTiming time_function(const FunctionCase& function, DType type, Isa isa, u64 seed) {
  std::vector<Arguments> calls = special_arguments(function, type);
  Random random(seed);
  for (int i = 0; i < random_argument_count; ++i) calls.push_back(random_arguments(random, function, type));
  std::erase_if(calls, [&](Arguments arguments) { return may_be_slow(function.op, type, arguments); });

  // Each argument's best round, since noise only adds time.
  const CompiledFormula kernel(expanded_formula(function, type), isa);
  std::vector<double> times(calls.size(), HUGE_VAL);
  for (int round = 0; round < timed_rounds; ++round) {
    for (std::size_t i = 0; i < calls.size(); ++i) {
      times[i] = std::min(times[i], nanoseconds_an_element(kernel, type, calls[i]));
    }
  }
  const Arguments slowest = calls[std::ranges::max_element(times) - times.begin()];
  std::ranges::sort(times);
  const double typical = times[times.size() / 2];
  return {typical, times.back() / typical, slowest};
}

}  // namespace kirsch::core
