#pragma once

#include "impl/schedule.h"
#include "steps/chain.h"
#include "support/random.h"

namespace kirsch::core {

// A step for the first hole. It may be illegal, or empty. Where the hole is a Compose, `sweep_chance` is that
// of expose, regions, sweep, recur or scatter.
std::string random_step(Random& random, const Schedule& schedule, double sweep_chance);

// The step, perhaps with other numbers or more options.
std::string mutated(Random& random, Step step);

}  // namespace kirsch::core
