#pragma once

#include "spec/operation.h"

namespace kirsch::core {

// What computing one vector takes, once functions are expanded into primitives.
struct OperationCounts {
  double arithmetic = 0;
  double divides = 0;  // In f32 divides; an f64 one takes longer.
  double depth = 0;    // Operations on the longest chain.
  int live = 0;        // The most values that are held at once, constants aside.
};

// What the rows of a tile share: the part of the term that is computed once for each vector of an operand.
struct SharedWork {
  int operand = 0;
  double arithmetic = 0;
  IndexSet indices = 0;  // Those that it depends on.
  int values = 0;        // The registers that hold its results.
  double divides = 0;
};

struct FormulaWork {
  OperationCounts term;  // The innermost, with the steps that accumulate it, and less what is shared.
  SmallVector<SharedWork, 2> shared;
  OperationCounts outer_term;       // That of level 0, if the reduction is nested.
  std::vector<int> outer_operands;  // What that reads.
  OperationCounts epilogue;
};

class FormulaWorks {
 public:
  const FormulaWork& of(const Shared<Operation>& operation);

 private:
  OperationMap<FormulaWork> known_;
  Shared<Operation> last_operation_;
  const FormulaWork* last_ = nullptr;
};

}  // namespace kirsch::core
