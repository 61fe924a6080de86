#pragma once

#include <string>

#include "ir/ir.h"
#include "target/isa.h"

namespace kirsch::core::c {

// A C file whose threads are its caller's. It defines
//   int kirsch_entry(const struct host *host, const uint64_t *parameters);
// which returns as functions.h says. `host->run` runs the tasks of a Parallel, and returns their worst
// status. `host->report` is told the culprit of a Require.
std::string write_hosted_source(const ir::Module& module, Isa isa);

}  // namespace kirsch::core::c
