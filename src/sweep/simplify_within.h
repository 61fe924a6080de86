#pragma once

#include "graph/constraints.h"
#include "graph/graph.h"

namespace kirsch::core {

// The rewrites beyond those that keep every value.
struct Simplifying {
  // A padded read's ends are conditions too.
  bool opens_padding = false;
  // Zero absorbs any factor or divisor, and an infinity any addend. That is false only of other infinities
  // and NaN, and lets a mask reach through a softmax into the sums that follow it.
  bool absorbs = false;
};

struct Simplified {
  // It has the same indices and outputs. Its reduction stays, even if no result needs it.
  Stage stage;
  // The conditions on indices that it still tests, as margins.
  std::vector<Access> open;
};

// The stage as it is at the points that meet the constraints: the comparisons, minima, magnitudes and
// remainders of indices that they settle are gone, and so are the gathers and the padding that those leave
// needless. A counter is added to `tensors` if there is none that starts from 0.
Simplified simplify_within(const Stage& stage, const Constraints& constraints,
                           std::vector<TensorInfo>& tensors, Simplifying how = {});

}  // namespace kirsch::core
