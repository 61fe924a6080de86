#pragma once

#include "spec/spec.h"

namespace kirsch::core {

// What a leaf computes, as "y += a * b". A long formula is "f(a, b)". `tensors` has a name for each operand.
std::string leaf_text(const Spec& spec, const std::vector<std::string>& tensors);

}  // namespace kirsch::core
