#pragma once

#include <string>

#include "ir/ir.h"

namespace kirsch::core::ir {

// One statement a line. Parameters go by their names, other registers are r0, r1 and so on, vectors v0, v1,
// and constants their values. It also prints a module that `verify` rejects.
std::string print(const Module& module);

// A statement of `function` on one line, without the blocks that it holds.
std::string print(const Statement& statement, const Function& function);

}  // namespace kirsch::core::ir
