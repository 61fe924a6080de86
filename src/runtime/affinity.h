#pragma once

#include <sched.h>
#include <unistd.h>

#include <array>
#include <optional>

namespace kirsch::core {

using ProcessorMask = std::array<cpu_set_t, 8>;

// The process's affinity mask, which is its first thread's, as for `taskset`. The calling thread may be
// pinned.
inline std::optional<ProcessorMask> process_mask() {
  ProcessorMask mask{};
  return sched_getaffinity(getpid(), sizeof(mask), mask.data()) == 0 ? std::optional(mask) : std::nullopt;
}

}  // namespace kirsch::core
