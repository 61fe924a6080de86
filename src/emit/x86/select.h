#pragma once

#include "emit/x86/machine.h"
#include "ir/ir.h"

namespace kirsch::core::x86 {

MachineFunction select_instructions(const ir::Function& function, Isa isa);

}  // namespace kirsch::core::x86
