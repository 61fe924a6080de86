#pragma once

#include "sweep/axis.h"

// `argmax` and `argmin` in one pass. The blocks carry a pair, the extreme so far and its first position, and
// a block that passes that extreme discards the position.
namespace kirsch::core {

// Whether a stage is the maximum or the minimum of something along one index, and nothing more.
bool is_plain_extreme(const Stage& stage);

// Sets `axis.followers`. False if the loop uses its running extreme for anything but to find where it is.
bool find_positions(const std::vector<Stage>& stages, const std::vector<TensorInfo>& tensors,
                    SweptAxis& axis);

}  // namespace kirsch::core
