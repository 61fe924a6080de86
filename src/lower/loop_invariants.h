#pragma once

#include "ir/ir.h"

namespace kirsch::core {

// Takes the statements that give the same on every pass out of a loop's body, and returns them. The body must
// store to nothing that it loads a single element of, and the loop must run at least once.
// With `Invariants::OfVectors`, only arithmetic on vectors is taken, and the body may store to anything.
enum class Invariants : std::uint8_t { All, OfVectors };
ir::Block take_invariants(ir::Block& body, ir::Function& function, Invariants which = Invariants::All);

}  // namespace kirsch::core
