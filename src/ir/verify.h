#pragma once

#include "ir/ir.h"

namespace kirsch::core::ir {

// Checks the rules of ir.h: registers exist and are assigned above their first read, types and lanes agree,
// and calls fit their functions. A breach is Kirsch's own fault, so it throws std::logic_error, which shows
// the statement.
void verify(const Module& module);

}  // namespace kirsch::core::ir
