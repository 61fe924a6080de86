#pragma once

#include <functional>
#include <unordered_map>

#include "base/arithmetic.h"

namespace kirsch::core {

// The best action for sub-problems. A key is a hash of the Spec, the memory limits and what the search's
// normal form still allows; it holds for one target, one `TileSizes`, one set of rules and one model_version.
using Decisions = std::unordered_map<u64, int>;

constexpr u64 all_rules = ~u64{0};

struct SearchOptions {
  enum class TileSizes : std::uint8_t { PowersOfTwo, All };
  // A state that costs less than its bound shows a fault in the model. `On` then searches again without
  // bounds, which is slower and still optimal, and `Strict` throws std::logic_error.
  enum class Pruning : std::uint8_t { On, Strict, Off };
  TileSizes tile_sizes = TileSizes::PowersOfTwo;  // For toy targets.
  Pruning pruning = Pruning::On;
  // A bit for each of the space's rules of thumb that is not to narrow it.
  u64 lifted_rules = 0;
  // Sub-problems that need no search. One whose action does not apply is searched after all.
  const Decisions* known = nullptr;
  // If given, receives the decisions that the answer uses.
  Decisions* used = nullptr;
  // Called every few milliseconds; it may throw to stop the search.
  std::function<void()> poll;
};

}  // namespace kirsch::core
