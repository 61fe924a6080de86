#pragma once

#include <functional>

// How a caller stops a long compile. Passes know nothing of it but to call `note_progress` in their loops.
namespace kirsch::core {

// While it lasts, this thread's long loops call `poll`, which may be empty, and may throw.
class PollScope {
 public:
  explicit PollScope(std::function<void()> poll);
  PollScope(const PollScope&) = delete;
  PollScope& operator=(const PollScope&) = delete;
  ~PollScope();

 private:
  std::function<void()> poll_;
  const std::function<void()>* outer_;
};

// For a loop that waits.
void poll_for_interrupt();

// For a loop whose steps take microseconds or less: it polls once in many calls.
void note_progress();

}  // namespace kirsch::core
