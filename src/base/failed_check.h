#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "base/arithmetic.h"

namespace kirsch::core {

// A run-time check that has failed, and the integer that made it fail if the check names one.
struct FailedCheck {
  int number = 0;
  std::optional<u64> culprit = std::nullopt;  // Extended to 64 bits.
  bool is_signed = true;

  // `checks` has a message for each number.
  [[nodiscard]] std::string message(const std::vector<std::string>& checks) const {
    if (!culprit) return checks.at(number);
    return is_signed ? fmt::format("{}, and is {}", checks.at(number), static_cast<i64>(*culprit))
                     : fmt::format("{}, and is {}", checks.at(number), *culprit);
  }
};

// Keeps the first that any thread reports. It is read once those threads have been joined.
class FirstFailure {
 public:
  void report(const FailedCheck& failure) {
    if (!is_taken_.exchange(true, std::memory_order_relaxed)) first_ = failure;
  }
  [[nodiscard]] std::optional<FailedCheck> get() const { return first_; }

 private:
  std::atomic<bool> is_taken_ = false;
  std::optional<FailedCheck> first_;
};

}  // namespace kirsch::core
