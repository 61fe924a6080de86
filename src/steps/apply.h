#pragma once

#include "impl/build.h"
#include "steps/chain.h"

namespace kirsch::core {

// Applies steps other than `complete` and `search`, each to the first hole and to the holes at the same point
// in the other bodies of the loops around it.
Impl apply_to_holes(const Impl& root, const Names& names, std::span<const Step> steps, const Target& target);

}  // namespace kirsch::core
