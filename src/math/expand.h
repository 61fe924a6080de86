#pragma once

#include "math/simplify.h"

namespace kirsch::core {

// Rewrites every function as primitives, folds constants, turns small integer powers into multiplies,
// fuses multiplies with the adds that follow them, and computes common subexpressions once.
[[nodiscard]] Formula expand_functions(const Formula& formula);

// `nodes.add(node)`, but that a small integer power becomes multiplies too.
NodeId add_simplified(Simplifier& nodes, const FormulaNode& node);

}  // namespace kirsch::core
