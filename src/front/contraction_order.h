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

using Labels = std::vector<int>;
// The order of an intermediate's dimensions. It follows its consumer's result, so that both have vectors
// along one label. The labels that the consumer sums stand where a matmul has them: in place of the last that
// the other factor brings, or else just outside the innermost.
Labels order_intermediate(LabelSet own, const Labels& consumer);

}  // namespace kirsch::core
