#pragma once

#include "emit/x86/machine.h"

namespace kirsch::core::x86 {

// Within straight-line code, makes one instruction of two where the second reads the first:
//   x = load [p]; y = a + x           =>   y = a + [p]          if nothing else reads x; broadcasts too
//   x = load [p]; r = lane 0 of x     =>   r = [p]
//   x = -a; y = x * b + c             =>   y = -(a * b) + c
//   x = a < b; if x != 0              =>   if a < b
// and on AVX-512, if nothing else reads x:
//   x = a * b; y = k ? x : c          =>   y{k} = a * b, merged into c or zero
//   x = a & b; y = c ^ x              =>   y = vpternlog a, b, c
// What is left with no reader stays, to be dropped with the other dead instructions.
[[nodiscard]] MachineFunction fold_inputs(MachineFunction function);

}  // namespace kirsch::core::x86
