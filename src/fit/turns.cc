#include "fit/turns.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "tune/timer.h"

namespace kirsch::core {
namespace {

constexpr double turn_seconds = 3e-4;
// The turns on each side that tell how slow the machine was, and how often the two estimates improve each
// other.
constexpr std::size_t neighbours = 4;
constexpr int polishes = 4;
// Every contender has this many turns. More than the last number tell nothing new.
constexpr int least_passes = 2;
constexpr int most_passes = 60;
// A contender drops out when it is behind the best by this share, over the root of its turns.
constexpr double hopeless_share = 0.8;

}  // namespace

std::vector<double> times_from(const std::vector<Turn>& turns, std::size_t contenders) {
  std::vector<double> times(contenders);
  std::vector<double> slowness(turns.size(), 1);
  for (int polish = 0;; ++polish) {
    std::vector<std::vector<double>> samples(contenders);
    for (std::size_t n = 0; n < turns.size(); ++n)
      samples[turns[n].contender].push_back(turns[n].seconds / slowness[n]);
    std::ranges::transform(samples, times.begin(), median_of);
    if (polish == polishes) return times;
    for (std::size_t n = 0; n < turns.size(); ++n) {
      std::vector<double> nearby;
      for (std::size_t other = n - std::min(n, neighbours);
           other < std::min(n + neighbours + 1, turns.size()); ++other) {
        if (other != n) nearby.push_back(turns[other].seconds / times[turns[other].contender]);
      }
      if (!nearby.empty()) slowness[n] = median_of(std::move(nearby));
    }
  }
}

std::vector<double> time_in_turns(const std::vector<std::function<void()>>& calls, double seconds,
                                  const std::function<void()>& poll) {
  const double end = now_seconds() + seconds;
  std::vector<Timer> timers;
  for (const std::function<void()>& call : calls) timers.emplace_back(call, turn_seconds);
  std::vector<std::size_t> field(calls.size());
  std::iota(field.begin(), field.end(), 0);
  std::mt19937 shuffler;
  std::vector<Turn> turns;
  for (int passes = 1;; ++passes) {
    std::ranges::shuffle(field, shuffler);
    for (const std::size_t contender : field) {
      turns.push_back({contender, timers[contender].round()});
      if (poll) poll();
    }
    if (passes < least_passes) continue;
    const std::vector<double> times = times_from(turns, calls.size());
    if (passes == most_passes || now_seconds() >= end) return times;
    // The first contender is the search's own answer, and always stays.
    const double limit = std::ranges::min(times) * (1 + (hopeless_share / std::sqrt(passes)));
    if (passes > least_passes)
      std::erase_if(field, [&](std::size_t contender) { return contender != 0 && times[contender] > limit; });
  }
}

}  // namespace kirsch::core
