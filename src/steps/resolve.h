#pragma once

#include "impl/impl.h"
#include "steps/chain.h"

// Between users' steps, which have names, and actions, which have numbers.
namespace kirsch::core {

// A step is checked against the first hole that it acts on. The remainders and borders beside that hole
// take it with its sizes clamped.
enum class Sizing : std::uint8_t { Exact, Clamped };

struct Resolved {
  std::optional<Action> action;  // None for a loop of one tile.
  bool is_apart = false;
  // An input whose move asked for prefetch; that is the job of the loop around it.
  int prefetched_input = -1;
};

// Refuses a step whose arguments are wrong. Whether the action is legal is not checked.
Resolved resolve(const Step& step, const Spec& spec, const Names& names, const Target& target, Sizing sizing);

Step step_for(const Action& action, const Spec& spec, const Names& names, const Target& target);

}  // namespace kirsch::core
