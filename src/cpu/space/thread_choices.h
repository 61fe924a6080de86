#pragma once

#include "cpu/space/nest.h"

// How a Spec is shared among threads. What is offered with some threads is offered with more, so in the model
// one more thread never costs more.
namespace kirsch::core {

struct SharedWorkload {
  IndexSet indices = 0;  // Those that may be cut.
  double cycles = 0;     // On one thread, roughly.
  RegisterTile tile = {};
  std::size_t most_grids = 1;  // For each number of threads and of tiles.
};

// Parallel loops along one or two of the indices, those with the most threads first.
std::vector<LoopAction> parallel_loops(const Spec& spec, const SharedWorkload& workload, const Target& target,
                                       Rules rules);

// The threads get their tiles, perhaps after packing an input together, or are left unused. Returns false if
// that is already settled.
bool add_threads(const Nest& nest);

}  // namespace kirsch::core
