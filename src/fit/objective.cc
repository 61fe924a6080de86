#include "fit/objective.h"

#include <algorithm>
#include <cmath>
#include <future>

#include "cost/pricer.h"
#include "runtime/thread_pool.h"
#include "schedule/machine.h"

namespace kirsch::core {
namespace {

// Costs this close count as a tie, in which either schedule may be picked.
constexpr double tie_width = 0.015;
// A regret of this size counts double, so that the worst problems are mended first.
constexpr double doubled_regret = 0.25;
// The errors of schedules that are this much slower than the fastest matter e times less, down to a floor.
constexpr double contender_range = 0.3;
constexpr double least_attention = 0.1;
// Smaller errors than these are the timer's noise, and the clock's.
constexpr double timing_noise = 0.03;
constexpr double scale_noise = 0.1;
constexpr double spread_weight = 1;
constexpr double scale_weight = 0.03;

struct Terms {
  double regret = 0;
  double spread = 0;
  double scale_error = 0;
};

Terms terms_of(std::span<const double> costs, std::span<const double> seconds, double cycles_per_second,
               std::span<double> slopes) {
  const std::size_t count = costs.size();
  const double cheapest = std::ranges::min(costs);
  const double fastest = std::ranges::min(seconds);
  struct Item {
    double slowdown, odds, attention, error;
  };
  std::vector<Item> items;
  double all_odds = 0;
  double all_attention = 0;
  for (std::size_t n = 0; n < count; ++n) {
    const double slowdown = std::log(seconds[n] / fastest);
    items.push_back({slowdown, std::exp((cheapest - costs[n]) / tie_width),
                     std::max(std::exp(-slowdown / contender_range), least_attention),
                     costs[n] - std::log(seconds[n] * cycles_per_second)});
    all_odds += items.back().odds;
    all_attention += items.back().attention;
  }
  Terms terms;
  for (Item& item : items) {
    terms.regret += (item.odds /= all_odds) * item.slowdown;
    terms.scale_error += (item.attention /= all_attention) * item.error;
  }
  const auto pull_of = [&](const Item& item) {
    return (item.error - terms.scale_error) / std::hypot(item.error - terms.scale_error, timing_noise);
  };
  double mean_pull = 0;
  for (const Item& item : items) {
    terms.spread +=
        item.attention * (std::hypot(item.error - terms.scale_error, timing_noise) - timing_noise);
    mean_pull += item.attention * pull_of(item);
  }
  for (std::size_t n = 0; n < slopes.size(); ++n) {
    const Item& item = items[n];
    slopes[n] =
        ((1 + (2 * terms.regret / doubled_regret)) * item.odds * (terms.regret - item.slowdown) / tie_width) +
        (item.attention * ((spread_weight * (pull_of(item) - mean_pull)) +
                           (scale_weight * terms.scale_error / std::hypot(terms.scale_error, scale_noise))));
  }
  return terms;
}

std::vector<double> log_costs_in_turn(const Target& target, std::span<const TimedProblem> problems) {
  std::vector<double> costs;
  for (const TimedProblem& timed : problems) {
    const auto model = make_cost_model(target);
    Pricer pricer(*model);
    for (const Schedule& schedule : timed.schedules)
      costs.push_back(std::log(std::max(pricer.price(schedule).cost.value, 1.0)));
  }
  return costs;
}

}  // namespace

std::vector<double> log_costs(const Target& target, std::span<const TimedProblem> problems) {
  const std::size_t share = ceil_div(std::ssize(problems), default_thread_count());
  std::vector<std::future<std::vector<double>>> parts;
  for (std::size_t first = 0; first < problems.size(); first += share)
    parts.push_back(std::async(std::launch::async, log_costs_in_turn, std::cref(target),
                               problems.subspan(first, std::min(share, problems.size() - first))));
  std::vector<double> costs;
  for (auto& part : parts) std::ranges::copy(part.get(), std::back_inserter(costs));
  return costs;
}

Score score_of(std::span<const double> costs, std::span<const TimedProblem> problems) {
  Score score;
  const auto count = static_cast<double>(problems.size());
  for (const TimedProblem& timed : problems) {
    const std::span own = costs.first(timed.seconds.size());
    const double ratio =
        timed.seconds[std::ranges::min_element(own) - own.begin()] / std::ranges::min(timed.seconds);
    score.mean_regret += std::log(ratio) / count;
    score.worst_regret = std::max(score.worst_regret, ratio - 1);
    score.spread += terms_of(own, timed.seconds, 1, {}).spread / count;
    costs = costs.subspan(own.size());
  }
  score.mean_regret = std::expm1(score.mean_regret);
  return score;
}

double loss_of(std::span<const double> costs, std::span<const TimedProblem> problems,
               double cycles_per_second, std::span<double> slopes) {
  const auto count = static_cast<double>(problems.size());
  double loss = 0;
  std::size_t first = 0;
  for (const TimedProblem& timed : problems) {
    const std::size_t length = timed.seconds.size();
    const Terms terms = terms_of(costs.subspan(first, length), timed.seconds, cycles_per_second,
                                 slopes.empty() ? slopes : slopes.subspan(first, length));
    loss += (terms.regret * (1 + (terms.regret / doubled_regret))) + (spread_weight * terms.spread) +
            (scale_weight * std::hypot(terms.scale_error, scale_noise));
    first += length;
  }
  for (double& slope : slopes) slope /= count;
  return loss / count;
}

}  // namespace kirsch::core
