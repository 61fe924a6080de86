#pragma once

#include "graph/graph.h"

// The passes that leave a block's stages only the work that counts. The extents that they give are any Sizes.
namespace kirsch::core {

// Narrows each reduction to the range outside which its terms are the identity. That may follow from its own
// conditions, or from those of the stages before it: a mask of -inf makes a softmax's weights zero, and so
// the terms that they weigh.
void trim_sums(std::vector<Stage>& stages, std::vector<TensorInfo>& tensors);

// Narrows each stage that writes only `locals` to the box that later stages read of them.
void trim_to_demand(std::vector<Stage>& stages, const std::vector<int>& locals,
                    std::vector<TensorInfo>& tensors);

}  // namespace kirsch::core
