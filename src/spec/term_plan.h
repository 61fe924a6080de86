#pragma once

#include "graph/formula.h"

namespace kirsch::core {

// How a formula is computed at one point of its index space. The price, the unrolling and the lowering all
// read this.
struct TermPlan {
  Formula primitives;  // With its functions expanded.
  // Whether a reduction's term is a product that is added to the sum by one multiply-add.
  bool is_fused = false;
  // What a leaf evaluates: the two factors of a fused term, any other term, or the results.
  std::vector<NodeId> roots;
  int operations = 0;  // For one vector: those that the roots need, and the one that accumulates.
};

TermPlan plan_term(const Formula& formula);

// Whether adding a node to another value takes no instruction of its own.
inline bool joins_addition(const FormulaNode& addend) {
  return addend.op == Op::Multiply && is_float(addend.type) && addend.fusing != Fusing::Never;
}

}  // namespace kirsch::core
