#include "tune/timer.h"

#include <algorithm>
#include <chrono>

namespace kirsch::core {
namespace {

constexpr double long_call_seconds = 0.02;

}  // namespace

double now_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double median_of(std::vector<double> values) {
  KIRSCH_CHECK(!values.empty());
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

Timer::Timer(std::function<void()> run, double round_seconds) : run_(std::move(run)), latest_(time_calls()) {
  // The first call pays for page faults, and says little about the next.
  if (latest_ < long_call_seconds) latest_ = time_calls();
  while (latest_ * static_cast<double>(calls_) < round_seconds * 0.7) {
    calls_ = std::clamp(static_cast<i64>(round_seconds / latest_), calls_ + 1, calls_ * 16);
    latest_ = time_calls();
  }
}

double Timer::round() {
  if (latest_ < long_call_seconds) run_();
  latest_ = time_calls();
  rounds_.push_back(latest_);
  return latest_;
}

double Timer::time_calls() const {
  const double start = now_seconds();
  for (i64 call = 0; call < calls_; ++call) run_();
  return std::max(now_seconds() - start, 1e-9) / static_cast<double>(calls_);
}

}  // namespace kirsch::core
