#pragma once

#include "graph/graph.h"

namespace kirsch::core {

// Restates a recurrence along two indices, which has no vectors along either, as one along their sum:
//   d[i, j] = f(d[i - 1, j], d[i, j - 1])   =>   d'[s, i] = f(d'[s - 1, i - 1], d'[s - 1, i]), for s = i + j
// All of a diagonal is then one step. The stages that read it are restated to match. It is done only where
// that pays: to one stage of scalars, that has a long chain of waits and no other index.
void skew_steps(std::vector<Stage>& stages, int number, std::vector<TensorInfo>& tensors);

}  // namespace kirsch::core
