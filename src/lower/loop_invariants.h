#pragma once

#include "ir/ir.h"

namespace kirsch::core {

// Takes the statements that give the same on every pass out of a loop's body, and returns them. The body must
// store to nothing that it loads a single element of, and the loop must run at least once.
ir::Block take_invariants(ir::Block& body, ir::Function& function);

}  // namespace kirsch::core
