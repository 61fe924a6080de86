#pragma once

#include "cpu/space/rules.h"
#include "search/space.h"

namespace kirsch::core {

// For a convolution that awaits the step `winograd`, the likeliest tiles and the direct sum; for the stages
// that the step makes, which of them are tiled together. Returns whether the Compose is either.
bool add_winograd_choices(const State& state, const Target& target, Rules rules,
                          std::vector<Choice>& choices);

}  // namespace kirsch::core
