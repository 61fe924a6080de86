#pragma once

#include <string>

#include "support/random.h"

namespace kirsch::core {

// A few layers over images with their channels first, written as a network's exporter would: with transposes,
// slices, gathers, and weights that are computed from constants. Its batch may be dynamic.
std::string random_network(Random& random, bool is_dynamic);

}  // namespace kirsch::core
