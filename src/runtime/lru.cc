#include "runtime/lru.h"

#include <pthread.h>

namespace kirsch::core {
namespace {

constinit std::mutex shared_caches;

}  // namespace

std::mutex& cache_mutex() {
  [[maybe_unused]] static const int registered = [] {
    const auto unlock = [] { shared_caches.unlock(); };
    return pthread_atfork([] { shared_caches.lock(); }, unlock, unlock);
  }();
  return shared_caches;
}

}  // namespace kirsch::core
