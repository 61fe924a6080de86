#include <pthread.h>

#include <atomic>
#include <kirsch/program.hpp>

#include "runtime/thread_pool.h"

namespace kirsch {
namespace {

std::atomic<int> chosen_threads{0};
std::atomic<int> default_threads{0};

// A child may pin itself, or move to another cgroup.
[[maybe_unused]] const int forgets_default = pthread_atfork(nullptr, nullptr, [] { default_threads = 0; });

}  // namespace

int num_threads() {
  if (const int chosen = chosen_threads.load(std::memory_order_relaxed); chosen > 0) return chosen;
  int count = default_threads.load(std::memory_order_relaxed);
  if (count > 0) return count;
  const int initial = core::default_thread_count();
  return default_threads.compare_exchange_strong(count, initial) ? initial : count;
}

void set_num_threads(int count) {
  if (count < 0 || count > core::max_pool_threads) {
    core::refuse("set_num_threads: {} is not from 1 to {}, or 0 for the default", count,
                 core::max_pool_threads);
  }
  default_threads = 0;
  chosen_threads = count;
}

}  // namespace kirsch
