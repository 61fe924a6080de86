#pragma once

#include <vector>

#include "graph/formula.h"

namespace kirsch::core {

// A part of a reduction's term that goes into the accumulator by itself.
struct Addend {
  enum class Kind : std::uint8_t {
    Value,    // It is computed, and then combined.
    Product,  // One multiply-add takes its two factors.
    Dot,      // A dot takes its two words, and the accumulator too if it has an addend.
  };
  Kind kind = Kind::Value;
  NodeId node = no_node;
  std::vector<NodeId> roots;  // What is evaluated for it: the node, or its two arguments.
};

// How a formula is computed at one point of its index space. The price, the unrolling and the lowering all
// read this.
struct TermPlan {
  Formula primitives;                       // With its functions expanded.
  std::vector<std::vector<Addend>> levels;  // The term of each reduction, the outermost first.
  // For one vector of the innermost term, or of the results: those that it needs, and those that accumulate.
  int operations = 0;
};

TermPlan plan_term(const Formula& formula);

// Whether adding a node to another value takes no instruction of its own.
inline bool joins_addition(const FormulaNode& addend) {
  return addend.op == Op::Multiply && is_float(addend.type) && addend.fusing != Fusing::Never;
}

}  // namespace kirsch::core
