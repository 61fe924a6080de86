#pragma once

#include "emit/x86/machine.h"

namespace kirsch::core::x86 {

// Within straight-line code, makes a load that is read once the memory operand of its reader, and a negation
// part of the fused multiply-adds that read it:
//   x = broadcast [p]; y = -b; c = x * y + c   =>   c = -(b * [p]{1to16}) + c
[[nodiscard]] MachineFunction fold_inputs(MachineFunction function);

}  // namespace kirsch::core::x86
