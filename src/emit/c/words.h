#pragma once

#include "emit/c/accesses.h"
#include "graph/dot.h"

// Words that hold groups of narrow integers; see graph/dot.h.
namespace kirsch::core::c {

// As in operations.h, these add a C function and return its name. (a, b[, addend])
std::string dot(Prelude& prelude, Dot kind, Shape words);
// (a): Op::WidenBytes.
std::string widening(Prelude& prelude, Shape pairs);

// As in accesses.h, these return a call. It gives the widening of what `load` and `broadcast` would.
std::string load_widened(Prelude& prelude, const Access& access);
std::string broadcast_widened(Prelude& prelude, const Access& access);

}  // namespace kirsch::core::c
