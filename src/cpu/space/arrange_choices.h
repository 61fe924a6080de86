#pragma once

#include "search/space.h"

namespace kirsch::core {

// Whether the rewrite `arrange` changes a program, on a target with caches.
bool is_worth_arranging(const Graph& graph, const Target& target);
// For a Compose that nothing has been done to. Returns whether no other choice need be tried.
bool add_arrange_choice(const State& state, bool is_network, std::vector<Choice>& choices);

}  // namespace kirsch::core
