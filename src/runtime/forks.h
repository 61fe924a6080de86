#pragma once

#include <shared_mutex>

namespace kirsch::core {

// A fork waits while any thread holds one of these. It is for brief calls into a library that has locks of
// its own, which the child would find held for ever. Its holder must not wait for the thread that forks.
[[nodiscard]] std::shared_lock<std::shared_mutex> delay_forks();

}  // namespace kirsch::core
