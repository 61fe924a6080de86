#pragma once

#include "impl/impl.h"
#include "lower/vector_access.h"

// Prefetches are spread over the work that they hide behind. That work has ticks: one as each register
// tile starts, and one in each pass of the loops within it. Every tick requests a few more lines.
namespace kirsch::core {

struct PrefetchWalk {
  ir::Reg next;
  ir::Reg end;
  i64 step_bytes = 0;
  std::vector<i64> offsets = {};  // What one tick requests, from `next`.
  // If the tile takes several passes: the last one's end, a pass's length, and the distance between two.
  ir::Reg last_end = {};
  i64 pass_bytes = 0;
  i64 pass_stride_bytes = 0;
};

// Prepares to fetch, while `work` runs, the tile at `start` that is shaped as `work`'s `operand`. There is
// no walk for a tile that one pointer cannot walk.
std::optional<PrefetchWalk> start_prefetch(FunctionBuilder& builder, const ImplData& work, int operand,
                                           ir::Scalar start, const Target& target);

void tick(FunctionBuilder& builder, const std::vector<PrefetchWalk>& prefetches);

}  // namespace kirsch::core
