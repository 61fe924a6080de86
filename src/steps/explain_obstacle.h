#pragma once

#include "impl/legality.h"

namespace kirsch::core {

// An Obstacle in words, for the user whose step met it.
std::string explain(const Obstacle& obstacle, const Spec& spec, const Names& names, const Target& target);

}  // namespace kirsch::core
