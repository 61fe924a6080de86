#pragma once

#include <array>

#include "graph/formula.h"

namespace kirsch::core {

// The interpreter's value, and how far a right kernel's may be from it: kernels reorder sums, fuse
// multiplies with adds, and approximate functions. The error is 0 where they must be equal, as on small
// integers, and infinite where nothing can be said, as for a comparison too close to call.
struct Estimate {
  u64 bits = 0;
  double error = 0;
};

// Whether a kernel may give `bits`. All NaNs are alike, and so are the two zeros.
bool admits(const Estimate& estimate, u64 bits, DType type);

// `evaluate`, with the arguments' errors carried through and the node's own added.
Estimate estimate_node(const FormulaNode& node, DType argument_type,
                       const std::array<Estimate, 4>& arguments);

// Combines a reduction's terms; floats in long double.
class Accumulator {
 public:
  Accumulator(Op combine, DType type);
  void add(const Estimate& term);
  [[nodiscard]] Estimate result() const;
  // What math="fast" may add to the error of a sum of floats.
  [[nodiscard]] double error_of_other_algorithms() const;

 private:
  [[nodiscard]] bool is_rounded() const;

  Op combine_;
  DType type_;
  Estimate exact_;  // For the reductions that do not round.
  long double value_;
  // Bounds on the magnitude of any partial result, in any order, and of the whole.
  long double largest_;
  long double smallest_ = 1;
  long double whole_ = 1;
  long double term_errors_ = 0;
  i64 count_ = 0;
  bool has_only_integers_ = true;
};

}  // namespace kirsch::core
