#pragma once

#include "sweep/itinerary.h"

namespace kirsch::core {

// Whether a stage is a reduction whose terms count only where some indices of its result equal data, its
// keys:
//   h[b] = sum[i](where(label[i] == b, w[i], 0))
// Elsewhere they are the identity, or for a minimum or a maximum any constant.
bool is_scatter(const Stage& stage, const std::vector<TensorInfo>& tensors);

// `scatter()`: one pass over the terms, in which each is added to the result that its keys pick. Keys that
// are computed are stored first, a block at a time. Each task takes a share of the outermost loop.
void plan_scatter(const Stage& stage, int tasks, Itinerary& itinerary);

}  // namespace kirsch::core
