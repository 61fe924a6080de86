#pragma once

#include "emit/c.h"
#include "impl/schedule.h"

namespace kirsch::core {

// A complete schedule as the kernel `example`, with its declarations in its source.
StandaloneKernel standalone_kernel_of(const Schedule& schedule);

// C to follow that source, which calls it on an array with a buffer for each of the kernel's tensors:
//   void pack_buffers(const uint64_t *buffers, void *packed);
//   int run_buffers(const uint64_t *buffers, const void *packed, void *scratch);
std::string callers_of(const StandaloneKernel& kernel);

}  // namespace kirsch::core
