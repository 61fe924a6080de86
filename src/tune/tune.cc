#include "tune/tune.h"

#include <cmath>
#include <numeric>

#include "cpu/space/rules.h"
#include "schedule/alternatives.h"
#include "schedule/table.h"
#include "tune/timer.h"

namespace kirsch::core {
namespace {

// The rules that tuning lifts. Searching the whole wide space would take seconds of its budget.
constexpr u64 tuned_rules = rule_bit(Rule::ShortlistTiles) | rule_bit(Rule::InterleaveByLength);

// A candidate's speed is only ever a ratio to the first candidate's, timed moments apart, so that a machine
// whose speed drifts still ranks them rightly. There are three phases:
//   1. Each candidate in turn is compiled, checked, timed briefly and freed.
//   2. The best few take rounds in turn, and the slower half drops out, twice.
//   3. The winner is timed afresh. The least of many noisy times flatters; this one was not picked.
class Tuner {
 public:
  Tuner(const Schedule& start, const Binder& bind, const TuneOptions& options)
      : bind_(bind),
        options_(options),
        workload_(*start.graph, options.addresses),
        schedules_(search_alternatives(start, options.max_candidates, tuned_rules, options.search)) {
    KIRSCH_CHECK(!schedules_.empty());
    workload_.generate_inputs();
  }

  Tuning run() {
    baseline_.emplace(checked_timer(0));
    ratios_.push_back({1});
    baseline_->round();
    screen();
    Tuning tuning{.winner = race(), .check = check_};
    const double ratio = confirm(tuning.winner);
    if (ratio >= 1) tuning.winner = 0;
    tuning.untuned_seconds = median_of(baseline_->rounds());
    tuning.seconds = tuning.untuned_seconds * std::min(ratio, 1.0);
    for (std::size_t n = 0; n < ratios_.size(); ++n) {
      tuning.candidates.push_back(
          {.schedule = schedules_[n],
           .cost = summarize(schedules_[n]).cost,
           .seconds = tuning.untuned_seconds * median_of(ratios_[n]),
           .rounds = static_cast<int>((n == 0 ? baseline_->rounds() : ratios_[n]).size())});
    }
    return tuning;
  }

 private:
  // Where the phases end, as fractions of the budget.
  static constexpr double screen_end = 0.65;
  static constexpr double race_end = 0.9;
  static constexpr std::size_t finalists = 8;
  static constexpr int max_rounds = 24;  // For one candidate in one heat.

  [[nodiscard]] double spent() const { return (now_seconds() - start_seconds_) / options_.budget_seconds; }

  void report() const {
    if (options_.search.poll) options_.search.poll();
    if (!options_.progress || ratios_.empty()) return;
    options_.progress(
        {.fraction = std::min(spent(), 1.0),
         .timed = static_cast<int>(ratios_.size()),
         .candidates = static_cast<int>(schedules_.size()),
         .best_seconds = median_of(baseline_->rounds()) * median_of(ratios_[ranking().front()])});
  }

  Timer checked_timer(std::size_t number) {
    report();
    std::function<void()> call = bind_(schedules_[number], workload_.addresses());
    workload_.spoil_outputs();
    Timer timer(std::move(call), std::clamp(options_.budget_seconds / 5000, 5e-5, 2e-3));
    check_ = workload_.check_outputs(std::min(options_.budget_seconds / 1000, 0.1));
    check_.throw_if_wrong(schedules_[number]);
    return timer;
  }

  // One round of `timer`, against the baseline's rounds before and after it.
  double ratio_of(Timer& timer) {
    const double before = baseline_->latest();
    const double seconds = timer.round();
    report();
    return 2 * seconds / (before + baseline_->round());
  }

  [[nodiscard]] std::vector<std::size_t> ranked(std::vector<std::size_t> numbers) const {
    std::ranges::stable_sort(numbers, {}, [&](std::size_t n) { return median_of(ratios_[n]); });
    return numbers;
  }

  [[nodiscard]] std::vector<std::size_t> ranking() const {
    std::vector<std::size_t> numbers(ratios_.size());
    std::iota(numbers.begin(), numbers.end(), 0);
    return ranked(std::move(numbers));
  }

  void screen() {
    for (std::size_t n = 1; n < schedules_.size() && spent() < screen_end; ++n) {
      const double end = spent() + ((screen_end - spent()) / static_cast<double>(schedules_.size() - n));
      Timer timer = checked_timer(n);
      // When calls are long, the one that was checked has to do.
      std::vector<double> ratios;
      const double pair_fraction = 2 * timer.latest() / options_.budget_seconds;
      while (ratios.size() < max_rounds && spent() + pair_fraction < end) ratios.push_back(ratio_of(timer));
      if (ratios.empty()) ratios.push_back(timer.latest() / baseline_->latest());
      ratios_.push_back(std::move(ratios));
    }
  }

  std::size_t race() {
    std::vector<std::size_t> field = ranking();
    std::erase(field, 0);
    if (field.empty()) return 0;
    field.resize(std::min(field.size(), finalists));
    std::vector<std::optional<Timer>> timers(ratios_.size());
    for (int heats_left = 3; heats_left > 0 && field.size() > 1; --heats_left) {
      const double end = spent() + ((race_end - spent()) / heats_left);
      for (std::size_t turn = 0; turn < max_rounds * field.size() && spent() < end; ++turn) {
        const std::size_t n = field[turn % field.size()];
        if (!timers[n]) timers[n].emplace(checked_timer(n));
        ratios_[n].push_back(ratio_of(*timers[n]));
      }
      field = ranked(std::move(field));
      field.resize((field.size() + 1) / 2);
    }
    return median_of(ratios_[field.front()]) < 1 ? field.front() : 0;
  }

  // The winner's time over the baseline's.
  double confirm(std::size_t winner) {
    if (winner == 0) {
      for (int round = 0; round < 4 && spent() < 1; ++round) baseline_->round();
      return 1;
    }
    Timer timer = checked_timer(winner);
    std::vector<double> ratios = {ratio_of(timer)};
    while (ratios.size() < std::size_t{2} * max_rounds && spent() < 1) ratios.push_back(ratio_of(timer));
    return median_of(ratios);
  }

  const Binder& bind_;
  const TuneOptions& options_;
  double start_seconds_ = now_seconds();
  Workload workload_;
  std::vector<Schedule> schedules_;
  Workload::Check check_;  // The latest. All compare the same elements.
  std::optional<Timer> baseline_;
  std::vector<std::vector<double>> ratios_;  // For each candidate that has been timed.
};

}  // namespace

Tuning tune(const Schedule& start, const Binder& bind, const TuneOptions& options) {
  if (!std::isfinite(options.budget_seconds) || options.budget_seconds <= 0) {
    refuse("the tuning budget must be a positive number of seconds, not {}", options.budget_seconds);
  }
  return Tuner(start, bind, options).run();
}

}  // namespace kirsch::core
