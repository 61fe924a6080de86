#include <atomic>
#include <kirsch/program.hpp>

#include "runtime/thread_pool.h"

namespace kirsch {
namespace {

std::atomic<int> chosen_threads{0};

}  // namespace

int num_threads() {
  int count = chosen_threads.load(std::memory_order_relaxed);
  if (count > 0) return count;
  const int initial = core::default_thread_count();
  return chosen_threads.compare_exchange_strong(count, initial) ? initial : count;
}

void set_num_threads(int count) {
  if (count < 0 || count > core::max_pool_threads) {
    core::refuse("set_num_threads: {} is not from 1 to {}, or 0 for the default", count,
                 core::max_pool_threads);
  }
  chosen_threads = count;
}

}  // namespace kirsch
