#include "race.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <limits>
#include <optional>

namespace bench {
namespace {

// Beside a call this long, cold caches and sleeping threads do not count, so it gets no warm-up.
constexpr double long_call_seconds = 0.02;

int running_threads() {
  int running = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string status;
    std::getline(std::ifstream(task.path() / "stat"), status);
    running += status.find(") R ") != std::string::npos ? 1 : 0;
  }
  return running;
}

// Returns once the last contender's pool has stopped spinning. It polls, so that this core stays awake.
void wait_for_idle_pools() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(500);
  while (running_threads() > 1) {
    if (std::chrono::steady_clock::now() > deadline)
      throw std::runtime_error("a thread pool never went idle");
  }
}

// Holds the first result against the definition at a sample of elements, and the others against all of it.
class Judge {
 public:
  explicit Judge(const Problem& problem) : problem_(problem) {
    const double epsilon = problem.precision == Precision::F32 ? 0x1p-23 : 0x1p-52;
    // Some 30 standard deviations of the rounding error of a plain sum of products of numbers in [-1, 1).
    tolerance_ = 2 * epsilon * static_cast<double>(problem.depth() + 8);
  }

  std::string find_fault() {
    const Array& output = problem_.output;
    if (accepted_) {
      for (std::int64_t i = 0; i < output.size(); ++i) {
        if (differs(i, (*accepted_)[i])) return describe(i, (*accepted_)[i]);
      }
      return {};
    }
    const std::int64_t samples = std::clamp<std::int64_t>(1'000'000 / problem_.depth(), 4, 509);
    for (std::int64_t sample = 0; sample <= samples; ++sample) {
      const std::int64_t i = (output.size() - 1) * sample / samples;
      if (const double expected = problem_.expected(i); differs(i, expected)) return describe(i, expected);
    }
    accepted_.emplace(problem_.precision, output.size());
    std::memcpy(accepted_->data(), output.data(), output.bytes());
    return {};
  }

 private:
  [[nodiscard]] bool differs(std::int64_t i, double expected) const {
    return !(std::abs(problem_.output[i] - expected) <= tolerance_);
  }

  [[nodiscard]] std::string describe(std::int64_t i, double expected) const {
    return fmt::format("element {} is {}, not {}", i, problem_.output[i], expected);
  }

  const Problem& problem_;
  double tolerance_;
  std::optional<Array> accepted_;
};

double take_turn(const Contender& contender, const Pace& pace) {
  const auto calls = static_cast<std::int64_t>(std::max(1.0, pace.turn_seconds / contender.trial_seconds));
  wait_for_idle_pools();
  if (contender.trial_seconds < long_call_seconds) contender.repeat(1 + calls / 4);
  return seconds_of([&] { contender.repeat(calls); }) / static_cast<double>(calls);
}

void hold_trial(Problem& problem, Judge& judge, Contender& contender, const Pace& pace) {
  problem.output.fill_with_nan();
  wait_for_idle_pools();
  contender.trial_seconds = seconds_of([&] { contender.repeat(1); });
  contender.fault = judge.find_fault();
  // A first call may load a library or generate code, so only a very long one stands for the others.
  if (contender.trial_seconds > 8 * long_call_seconds) return;
  for (int turn = 0; turn < 3 && (turn == 0 || contender.trial_seconds < long_call_seconds); ++turn) {
    contender.trial_seconds = std::min(contender.trial_seconds, take_turn(contender, pace));
  }
}

}  // namespace

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

double Contender::seconds() const { return rounds.empty() ? trial_seconds : median(rounds); }

void race(Problem& problem, std::vector<Contender>& contenders, const Pace& pace) {
  Judge judge(problem);
  double best_peer_seconds = std::numeric_limits<double>::infinity();
  // Peers go first, so that Kirsch's results are compared in full.
  for (const Side side : {Side::Peer, Side::Kirsch}) {
    for (Contender& contender : contenders) {
      if (contender.side != side) continue;
      hold_trial(problem, judge, contender, pace);
      if (side == Side::Peer && contender.fault.empty()) {
        best_peer_seconds = std::min(best_peer_seconds, contender.trial_seconds);
      }
    }
  }

  std::vector<Contender*> field;
  for (Contender& contender : contenders) {
    const bool dropped =
        contender.side == Side::Peer && contender.trial_seconds > pace.drop_factor * best_peer_seconds;
    if (contender.fault.empty() && !dropped) field.push_back(&contender);
  }
  double elapsed = 0;
  for (int round = 0; !field.empty() && (round < pace.least_rounds || elapsed < pace.row_seconds); ++round) {
    elapsed += seconds_of([&] {
      for (Contender* contender : field) contender->rounds.push_back(take_turn(*contender, pace));
    });
    std::ranges::reverse(field);
  }
}

double speedup(const Contender& subject, const Contender& other) {
  std::vector<double> ratios;
  for (std::size_t i = 0; i < subject.rounds.size(); ++i)
    ratios.push_back(other.rounds.at(i) / subject.rounds[i]);
  return median(ratios);
}

}  // namespace bench
