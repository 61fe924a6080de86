#pragma once

#include "graph/graph.h"

namespace kirsch::core {

// Settles what each recurrence's steps compute:
// - A short sum over earlier steps is written out, so that each tap has a fixed distance.
// - What waits for no earlier step is computed beforehand, if a step would do it badly.
// - A stage that only feeds the steps, or that reads every step, joins them, so that no tensor need hold all.
// - The stages of a step are fused.
[[nodiscard]] std::vector<Stage> gather_steps(std::vector<Stage> stages, std::vector<TensorInfo>& tensors);

}  // namespace kirsch::core
