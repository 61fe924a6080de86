#pragma once

#include "graph/graph.h"

namespace kirsch::core::c {

// What standalone C says of sizes that are negative, or so large that its own arithmetic could overflow.
constexpr std::string_view size_range_failure = "a size is negative, or too large";

// The body of a function that checks run-time sizes, and sets `*bytes` to the scratch that they need. `names`
// has each symbol's variable. It returns 0; or `first_failure` for the failure above; or the numbers after
// that, for each requirement in turn.
std::string size_checks(std::span<const std::string> names, std::span<const Requirement> requirements,
                        Size scratch_bytes, std::size_t first_failure);

}  // namespace kirsch::core::c
