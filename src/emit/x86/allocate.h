#pragma once

#include "emit/x86/machine.h"

namespace kirsch::core::x86 {

// Gives every operand a register or its value's home, adds the moves, loads and stores that this takes, and
// lays out the frame. No function has too many values.
[[nodiscard]] MachineFunction allocate_registers(MachineFunction function);

}  // namespace kirsch::core::x86
