#pragma once

#include "base/passes.h"
#include "impl/schedule.h"
#include "ir/ir.h"

namespace kirsch::core {

// Both modules' entries take: the first element's address for each of `tensors`; `packed`; `scratch`; and
// the work amounts. The two buffers are 64-byte aligned.
struct Lowered {
  ir::Module main;
  // Runs once, and fills `packed` from the constants; it touches no other tensor and not `scratch`. It has
  // no functions if there is nothing to pack.
  ir::Module pack;
  std::vector<int> tensors;  // The graph's inputs, constants and outputs, in its order.
  // For each of `tensors`. A constant that `main` does not touch can be freed once it is packed.
  std::vector<bool> is_touched;
  // Lengths that `main` takes at run time, so that other lengths get an equal module and share its code.
  std::vector<i64> work_amounts;
  i64 packed_bytes = 0;
  i64 scratch_bytes = 0;
};

enum class Origins : std::uint8_t { Omit, Record };

// Throws UnscheduledSpecError for a hole. The code suits `schedule.target->isa`; a toy target's suits any.
Lowered lower(const Schedule& schedule, Origins origins = Origins::Omit, const PassLog& log = {});

}  // namespace kirsch::core
