#pragma once

#include "base/passes.h"
#include "ir/ir.h"

namespace kirsch::core::ir {

// Runs the passes that every back end needs before it reads a module.
[[nodiscard]] Module prepare(Module module, const PassLog& log = {});

}  // namespace kirsch::core::ir
