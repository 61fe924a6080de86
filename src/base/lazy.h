#pragma once

#include <atomic>
#include <memory>

namespace kirsch::core {

// A value that its owner derives when first asked, from any thread and with no lock. It is no part of the
// owner's identity, and a copy of the owner derives its own.
template <class T>
class Lazy {
 public:
  Lazy() = default;
  Lazy(const Lazy& /*other*/) {}
  Lazy& operator=(const Lazy& /*other*/) {
    delete value_.exchange(nullptr);
    return *this;
  }
  ~Lazy() { delete value_.load(); }

  template <class Derive>
  const T& get(Derive derive) const {
    const T* known = value_.load(std::memory_order_acquire);
    if (known != nullptr) return *known;
    auto derived = std::make_unique<const T>(derive());
    return value_.compare_exchange_strong(known, derived.get()) ? *derived.release() : *known;
  }

  bool operator==(const Lazy& /*other*/) const { return true; }

 private:
  mutable std::atomic<const T*> value_ = nullptr;
};

}  // namespace kirsch::core
