#pragma once

#include "graph/formula.h"

namespace kirsch::core {

// Rewrites every function as primitives, folds constants, turns small integer powers into multiplies,
// fuses multiplies with the adds that follow them, and computes common subexpressions once.
[[nodiscard]] Formula expand_functions(const Formula& formula);

}  // namespace kirsch::core
