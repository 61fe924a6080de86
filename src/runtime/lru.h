#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

namespace kirsch::core {

// Guards all that kernels share between threads. It is held for a few instructions at a time, never while a
// caller's object is destroyed, and across a fork.
std::mutex& cache_mutex();

// Keeps the most recently used values, up to a total weight. Safe from any thread.
template <class Value>
class Lru {
 public:
  using Pointer = std::shared_ptr<const Value>;
  explicit Lru(std::size_t capacity) : capacity_(capacity) {}

  // Allocates nothing.
  Pointer find(std::string_view key) {
    const std::scoped_lock lock(cache_mutex());
    const auto found = positions_.find(key);
    if (found == positions_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->value;
  }

  // Returns the value that `key` has afterwards: another thread's, if that came first.
  Pointer insert(std::string_view key, Pointer value, std::size_t weight = 1) {
    std::list<Entry> outside;
    outside.push_back({std::string(key), std::move(value), weight});
    const std::scoped_lock lock(cache_mutex());
    const auto [at, is_new] = positions_.try_emplace(outside.front().key, outside.begin());
    if (!is_new) return at->second->value;
    entries_.splice(entries_.begin(), outside);
    weight_ += weight;
    while (weight_ > capacity_ && entries_.size() > 1) {
      weight_ -= entries_.back().weight;
      positions_.erase(entries_.back().key);
      outside.splice(outside.begin(), entries_, std::prev(entries_.end()));
    }
    return entries_.front().value;
  }

 private:
  struct Entry {
    std::string key;
    Pointer value;
    std::size_t weight;
  };
  std::size_t capacity_;
  std::size_t weight_ = 0;
  std::list<Entry> entries_;  // The most recently used first.
  std::unordered_map<std::string_view, typename std::list<Entry>::iterator> positions_;
};

}  // namespace kirsch::core
