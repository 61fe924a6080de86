#include "runtime/forks.h"

#include <pthread.h>

#include <memory>

namespace kirsch::core {
namespace {

std::shared_mutex fork_gate;

// Only the thread that locked it may unlock it, and the child's has another id.
void open_gate_in_child() {
#ifdef __SANITIZE_THREAD__
  fork_gate.unlock();  // The sanitizer does not see a lock being made anew.
#endif
  std::construct_at(&fork_gate);
}

[[maybe_unused]] const int gate_registered =
    pthread_atfork([] { fork_gate.lock(); }, [] { fork_gate.unlock(); }, open_gate_in_child);

}  // namespace

std::shared_lock<std::shared_mutex> delay_forks() { return std::shared_lock(fork_gate); }

}  // namespace kirsch::core
