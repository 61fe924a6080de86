#pragma once

#include <vector>

#include "graph/layout.h"

namespace kirsch::core {

// Bit i stands for an einsum's label i.
using LabelSet = u64;

// Multiplies some earlier tensors, and sums over their labels that the result lacks. Tensors are numbered
// from the einsum's operands on, through the result of each step.
struct Contraction {
  std::vector<int> factors;
  LabelSet result = 0;
};

// The steps that do an einsum most cheaply: the best for a few operands, and a greedy choice for more. The
// last step gives the output.
std::vector<Contraction> order_contractions(const std::vector<LabelSet>& operands, LabelSet output,
                                            const Sizes& label_sizes);

}  // namespace kirsch::core
