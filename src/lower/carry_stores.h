#pragma once

#include "ir/ir.h"

namespace kirsch::core {

// Replaces the loads in a loop's body of what it has just stored, in this pass or the last, by the value:
//   loop { a = load [p - 4]; b = f(a); store b, [p]; p += 4 }
//   =>  a = load [p - 4]; loop { b = f(a); store b, [p]; p += 4; a = b }
// So a recurrence waits for its arithmetic alone. The stores stay. Returns what must run before the first
// pass.
//
// A body with branches, loops or calls is left as it is. Addresses must move only at its end, and stores
// through one register must not touch what is stored and loaded through another.
ir::Block carry_stores(ir::Block& body, ir::Function& function);

}  // namespace kirsch::core
