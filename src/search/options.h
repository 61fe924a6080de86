#pragma once

#include <functional>
#include <unordered_map>

#include "base/arithmetic.h"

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

}  // namespace kirsch::core
