#pragma once

#include <fmt/core.h>

#include <kirsch/types.hpp>
#include <string>
#include <utility>

namespace kirsch::core {

// Rejects the caller's input.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

// Throws std::logic_error: the fault is Kirsch's own.
[[noreturn]] void fail_invariant(const char* condition, const char* file, int line);

}  // namespace kirsch::core

// An invariant, checked in release builds too. No input may be able to break one.
#define KIRSCH_CHECK(condition) \
  ((condition) ? static_cast<void>(0) : ::kirsch::core::fail_invariant(#condition, __FILE_NAME__, __LINE__))
#define KIRSCH_UNREACHABLE() ::kirsch::core::fail_invariant("unreachable", __FILE_NAME__, __LINE__)
