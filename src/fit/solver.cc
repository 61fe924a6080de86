// Pricing every timed schedule is slow, and the loss is quick. So each step prices them once for each
// parameter, takes the costs to be linear nearby, and descends on that. A step that does not truly lower the
// loss is tried again with half the reach.
#include "fit/solver.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/rounding.h"
#include "fit/parameters.h"

namespace kirsch::core {
namespace {

// A cost jumps where an operand changes level. So slopes are taken over this share of a step's reach, and one
// that is steeper than the limit is such a jump, and says nothing of what lies beyond.
constexpr double probe_share = 0.5;
constexpr double steepest_slope = 1;
// How far a step may move each parameter, at first and at the end.
constexpr double first_reach = 0.6;
constexpr double last_reach = 0.01;
constexpr double reach_growth = 1.5;
// What straying from the prior by one unit costs, against the loss of one problem.
constexpr double prior_weight = 0.02;
// Within a step: the moves of a descent whose sizes adapt to each parameter's slopes (Adam).
constexpr int descent_moves = 120;
constexpr double descent_rate = 0.05;
constexpr double slope_memory = 0.8;
constexpr double size_memory = 0.95;

using Positions = std::vector<double>;

Positions positions_in(Target target) {
  Positions positions;
  for (const Parameter& parameter : parameters_of(target)) positions.push_back(position_of(parameter));
  return positions;
}

Target moved(Target target, const Positions& positions) {
  const std::vector<Parameter> parameters = parameters_of(target);
  for (std::size_t p = 0; p < positions.size(); ++p) move_to(parameters[p], positions[p]);
  return target;
}

class Solver {
 public:
  Solver(Target start, Target prior, std::span<const TimedProblem> problems, const SolverOptions& options)
      : target_(std::move(start)),
        prior_(positions_in(std::move(prior))),
        problems_(problems),
        options_(options),
        prior_share_(prior_weight / static_cast<double>(problems.size())),
        costs_(log_costs(target_, problems)),
        loss_(loss_at(target_, costs_)) {}

  Target run() && {
    for (int step = 0; step < options_.most_steps && reach_ >= last_reach && measure_slopes(); ++step) {
      bool is_better = try_step();
      if (!is_better) {
        reach_ /= 2;
        is_better = try_step();
      }
      reach_ = is_better ? std::min(reach_ * reach_growth, first_reach) : reach_ / 2;
    }
    for (const Parameter& parameter : parameters_of(target_))
      *parameter.value = three_digits(*parameter.value);
    return std::move(target_);
  }

 private:
  [[nodiscard]] double loss_at(const Target& target, const std::vector<double>& costs) const {
    const Positions positions = positions_in(target);
    double strayed = 0;
    for (std::size_t p = 0; p < positions.size(); ++p) strayed += std::pow(positions[p] - prior_[p], 2);
    return loss_of(costs, problems_, options_.cycles_per_second) + (prior_share_ * strayed);
  }

  // False if it was told to stop.
  bool measure_slopes() {
    const Positions here = positions_in(target_);
    const double probe_distance = probe_share * reach_;
    slopes_.clear();
    for (std::size_t p = 0; p < here.size(); ++p) {
      if (!options_.may_go_on()) return false;
      Positions there = here;
      there[p] += probe_distance;
      if (positions_in(moved(target_, there))[p] < here[p] + (probe_distance / 2))
        there[p] = here[p] - probe_distance;
      std::vector<double>& slopes = slopes_.emplace_back(log_costs(moved(target_, there), problems_));
      for (std::size_t n = 0; n < slopes.size(); ++n)
        slopes[n] =
            std::clamp((slopes[n] - costs_[n]) / (there[p] - here[p]), -steepest_slope, steepest_slope);
    }
    return true;
  }

  // The best positions within reach, if costs were linear in them.
  [[nodiscard]] Positions descend() const {
    const Positions here = positions_in(target_);
    Positions there = here;
    std::vector<double> mean(here.size());
    std::vector<double> square(here.size());
    std::vector<double> by_cost(costs_.size());
    for (int move = 1; move <= descent_moves; ++move) {
      std::vector<double> costs = costs_;
      for (std::size_t p = 0; p < here.size(); ++p) {
        for (std::size_t n = 0; n < costs.size(); ++n) costs[n] += slopes_[p][n] * (there[p] - here[p]);
      }
      loss_of(costs, problems_, options_.cycles_per_second, by_cost);
      for (std::size_t p = 0; p < here.size(); ++p) {
        const double slope = std::inner_product(by_cost.begin(), by_cost.end(), slopes_[p].begin(),
                                                2 * prior_share_ * (there[p] - prior_[p]));
        mean[p] = std::lerp(slope, mean[p], slope_memory);
        square[p] = std::lerp(slope * slope, square[p], size_memory);
        if (square[p] > 0)
          there[p] = std::clamp(there[p] - (descent_rate * reach_ * mean[p] / std::sqrt(square[p])),
                                here[p] - reach_, here[p] + reach_);
      }
      there = positions_in(moved(target_, there));
    }
    return there;
  }

  bool try_step() {
    Target next = moved(target_, descend());
    std::vector<double> costs = log_costs(next, problems_);
    const double loss = loss_at(next, costs);
    if (loss >= loss_) return false;
    target_ = std::move(next);
    costs_ = std::move(costs);
    loss_ = loss;
    return true;
  }

  Target target_;
  Positions prior_;
  std::span<const TimedProblem> problems_;
  const SolverOptions& options_;
  double prior_share_;
  std::vector<double> costs_;
  double loss_;
  std::vector<std::vector<double>> slopes_;  // By parameter: that of each log cost.
  double reach_ = first_reach;
};

}  // namespace

Target fit_parameters(Target start, Target prior, std::span<const TimedProblem> problems,
                      const SolverOptions& options) {
  KIRSCH_CHECK(!problems.empty());
  return Solver(std::move(start), std::move(prior), problems, options).run();
}

}  // namespace kirsch::core
