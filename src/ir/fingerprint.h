#pragma once

#include <string>

#include "ir/ir.h"

namespace kirsch::core::ir {

// Bytes that are equal for two modules just when the modules are, Origins and parameters' names aside: a key
// under which compiled code can be shared. It is for one process, and no stored format.
std::string fingerprint(const Module& module);

}  // namespace kirsch::core::ir
