#pragma once

#include "graph/formula.h"
#include "graph/numbers.h"

namespace kirsch::core {

// Bounds on a value. A float whose range is not finite may also be NaN.
struct Range {
  Number low = 0;
  Number high = 0;

  [[nodiscard]] bool is_point() const { return low == high; }
  [[nodiscard]] bool is_within(Range other) const { return low >= other.low && high <= other.high; }
  [[nodiscard]] bool fits(DType type) const;
};

Range range_of_type(DType type);
// Whether an i64 or a u64 holds it.
bool fits_64_bits(Number integer);
Range hull(Range a, Range b);

// Of a unary or binary `op` on integers, if it did not wrap.
Range range_of_integers(Op op, Range a, Range b);

// Of a node that is no Read or Reduced, from the ranges of its arguments. `argument_type` is the first's.
Range range_of_node(const FormulaNode& node, DType argument_type, const std::array<Range, 3>& arguments);

}  // namespace kirsch::core
