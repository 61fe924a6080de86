#pragma once

#include "search/space.h"

namespace kirsch::core {

// Whether a program has borders, masks, scatters or passes over a matrix that `expose` may lead to a better
// schedule of.
bool is_worth_exposing(const Graph& graph, const Target& target);

// The choices for a Compose that make an itinerary, or lead to one. Returns whether they are all that it has.
bool add_sweep_choices(const State& state, const Target& target, std::vector<Choice>& choices);

}  // namespace kirsch::core
