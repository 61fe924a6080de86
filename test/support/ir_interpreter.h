#pragma once

#include <optional>
#include <vector>

#include "base/failed_check.h"
#include "ir/ir.h"

namespace kirsch::core {

// Runs a module one lane at a time, as ir.h words it. Returns the last check that failed.
std::optional<FailedCheck> interpret_ir(const ir::Module& module, const std::vector<u64>& parameters);

}  // namespace kirsch::core
