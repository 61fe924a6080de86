#pragma once

#include <vector>

#include "graph/dot.h"
#include "ir/ir.h"

namespace kirsch::core::ir {

// The dot products that the module computes, each once, in the order of their enum.
std::vector<Dot> dots_in(const Module& module);

}  // namespace kirsch::core::ir
