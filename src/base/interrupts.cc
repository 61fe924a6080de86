#include "base/interrupts.h"

#include <utility>

namespace kirsch::core {
namespace {

constexpr unsigned steps_between_polls = 2048;

constinit thread_local const std::function<void()>* current_poll = nullptr;
constinit thread_local unsigned steps_taken = 0;

}  // namespace

PollScope::PollScope(std::function<void()> poll)
    : poll_(std::move(poll)), outer_(std::exchange(current_poll, &poll_)) {}

PollScope::~PollScope() { current_poll = outer_; }

void poll_for_interrupt() {
  if (current_poll != nullptr && *current_poll) (*current_poll)();
}

void note_progress() {
  if (++steps_taken % steps_between_polls == 0) poll_for_interrupt();
}

}  // namespace kirsch::core
