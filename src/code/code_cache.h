#pragma once

#include <memory>

#include "ir/ir.h"
#include "runtime/executable.h"
#include "target/target.h"

namespace kirsch::core {

// The instruction set that a target's schedules are compiled for: the host's, for a toy target.
Isa running_isa(const Target& target);

// Code for `isa`, which the host can run. Equal modules share it, through a bounded cache.
std::shared_ptr<const Executable> compile_module(const ir::Module& module, Isa isa);

// How many modules this process has turned into code.
i64 emitted_module_count();

}  // namespace kirsch::core
