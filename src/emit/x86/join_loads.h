#pragma once

#include "emit/x86/machine.h"

namespace kirsch::core::x86 {

// A 64-byte load that crosses a line takes about two cycles, and a stencil's neighbours all do. Where that
// bounds a stretch of code, a load that lies within two others becomes a shuffle of those. No byte is read
// that was not read before.
[[nodiscard]] MachineFunction join_loads(MachineFunction function);

}  // namespace kirsch::core::x86
