#pragma once

#include <optional>

#include "narrow/ranges.h"

namespace kirsch::core {

// The same stage with no value wider than `bytes`, if its results are sure to stay the same. A constant that
// is wider is read through a copy, whose stage goes to `derived`.
std::optional<Stage> retyped(const Stage& stage, int bytes, Tensors& tensors, Isa isa,
                             std::vector<Stage>& derived);

}  // namespace kirsch::core
