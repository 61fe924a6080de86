#pragma once

#include <functional>
#include <unordered_map>

#include "impl/chain.h"
#include "impl/schedule.h"

namespace kirsch::core {

// The best action for sub-problems. A key is a hash of the Spec, the memory limits and what the search's
// normal form still allows; it holds for one target, one `TileSizes` and one model_version.
using Decisions = std::unordered_map<u64, int>;

struct SearchOptions {
  enum class TileSizes : std::uint8_t { PowersOfTwo, All };
  enum class Pruning : std::uint8_t { On, Off };
  TileSizes tile_sizes = TileSizes::PowersOfTwo;  // For toy targets.
  Pruning pruning = Pruning::On;
  // Sub-problems that need no search. One whose action does not apply is searched after all.
  const Decisions* known = nullptr;
  // If given, receives the decisions that the answer uses.
  Decisions* used = nullptr;
  // Called every few milliseconds; it may throw to stop the search.
  std::function<void()> poll;
};

// Finishes every hole at the lowest cost, within the memory that is left.
Schedule search(const Schedule& schedule, const SearchOptions& options = {});

// Up to `count` different ways to finish the holes: the best, then others by rising cost that differ in
// register tile, packing, cuts or loop order.
std::vector<Schedule> search_alternatives(const Schedule& schedule, int count,
                                          const SearchOptions& options = {});

// Applies any operator, `search` and `complete` too. An illegal one is refused.
Schedule apply_step(const Schedule& schedule, const Step& step, const SearchOptions& options = {});
Schedule apply_steps(Schedule schedule, const std::vector<Step>& steps, const SearchOptions& options = {});

}  // namespace kirsch::core
