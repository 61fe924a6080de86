#pragma once

#include "graph/graph.h"

namespace kirsch::core {

// A reduction as a recurrence along one of its indices: each position has the terms up to there, or from
// there on.
struct Running {
  std::vector<Stage> stages;  // The last has the order. One before it does the rest of the reduction.
  Use results;                // Over the stage's indices, and the identity outside.
};
struct RunningPlace {
  int index = 0;
  int dimension = 0;  // Where that index goes among the parallel ones.
  bool is_backward = false;
  int dropped = -1;  // A parallel index that no term depends on.
};
Running running_reduction(const Stage& stage, RunningPlace place, std::vector<TensorInfo>& tensors);

// Makes a recurrence of each reduction whose range only grows with an index of its result:
//   y[i] = sum[j <= i](x[j])   =>   y[i] = x[i] + pad(y[i - 1], 0)
[[nodiscard]] Graph find_running_sums(Graph graph);

}  // namespace kirsch::core
