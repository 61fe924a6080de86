#include "runtime/forks.h"

#include <pthread.h>

#include <memory>

namespace kirsch::core {
namespace {

std::shared_mutex fork_gate;

// Only the thread that locked it may unlock it, and the child's has another id.
[[maybe_unused]] const int gate_registered = pthread_atfork(
    [] { fork_gate.lock(); }, [] { fork_gate.unlock(); }, [] { std::construct_at(&fork_gate); });

}  // namespace

std::shared_lock<std::shared_mutex> delay_forks() { return std::shared_lock(fork_gate); }

}  // namespace kirsch::core
