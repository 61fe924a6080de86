#pragma once

#include "base/passes.h"
#include "impl/schedule.h"
#include "ir/ir.h"
#include "lower/pack_plan.h"

namespace kirsch::core {

// Both modules' entries take the first element's address for each of `tensors`, and then `packed`, which is
// 64-byte aligned.
struct Lowered {
  // Its entry also takes `scratch`, aligned likewise, and the value of each of the graph's symbols.
  ir::Module main;
  // Fills `packed` from the constants. Its entry also takes the number of one of `pack_parts`, and touches
  // only that part's constants. It has no functions if there is nothing to pack.
  ir::Module pack;
  std::vector<PackPart> pack_parts;
  std::vector<int> tensors;  // The graph's inputs, constants and outputs, in its order.
  // For each of `tensors`. A constant that `main` does not touch can be freed once it is packed.
  std::vector<bool> is_touched;
  i64 packed_bytes = 0;
  Size scratch_bytes = 0;
};

enum class Origins : std::uint8_t { Omit, Record };

// Throws UnscheduledSpecError for a hole. The code suits `schedule.target->isa`; a toy target's suits any.
Lowered lower(const Schedule& schedule, Origins origins = Origins::Omit, const PassLog& log = {});

}  // namespace kirsch::core
