#pragma once

#include "sweep/sweep.h"

namespace kirsch::core {

const char* why_no_blocks(const Graph& graph, const SweepAction& action);

// `sweep()`: a loop over blocks of an index of one stage, which as many other stages join as sweep/axis.h
// finds. Unlike a tile, a block knows its place. So it computes only what its masks leave and its readers
// need, and a block of one position has ranges that data decide. Reductions along the index add up their
// blocks' results.
void plan_blocks(std::vector<Stage> stages, const SweepAction& action, int tasks, Itinerary& itinerary);

}  // namespace kirsch::core
