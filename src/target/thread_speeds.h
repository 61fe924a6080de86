#pragma once

#include "target/target.h"

namespace kirsch::core {

// How long so many threads take for so many equal tiles, in the times of one tile on a fast core to itself.
// The system fills the fast cores first, then the slow ones, and then the cores' further hardware threads. If
// there are more threads than the target has, it is taken to be of another machine, whose cores are alike.
double rounds_of_tiles(i64 tiles, int threads, const Target& target);

// To start and join a parallel loop.
inline double fork_cycles_of(int threads, const Target& target) {
  return target.core.fork_cycles + (std::max(threads - 2, 0) * target.core.fork_thread_cycles);
}

}  // namespace kirsch::core
