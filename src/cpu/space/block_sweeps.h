#pragma once

#include "search/space.h"

// The choices of `sweep`.
namespace kirsch::core {

// Whether several stages pass over one large tensor, or one reads another's large result through padding.
bool may_gain_from_blocks(const Graph& graph, const Target& target);

// Blocks that skip what is masked, that take their ranges from data, that keep a tensor in a cache between
// its stages where tiles cannot, and those of an online softmax. `graph` is the state's, unfolded.
void add_block_sweeps(const State& state, Graph& graph, const Target& target, std::vector<Choice>& choices);

// Blocks of a recurrence's independent positions: for the threads, for a cache, or for a few scalars at a
// time.
void add_batch_blocks(const State& state, const Graph& graph, const Target& target,
                      std::vector<Choice>& choices);

}  // namespace kirsch::core
