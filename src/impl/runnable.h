#pragma once

#include "impl/schedule.h"

namespace kirsch::core {

// A schedule's Impl as it runs: what the table prints, the model prices and the lowering walks. It differs
// from the one that the steps made in two ways.
//  - A leaf that the target lacks, and the move of a reduction's output that is too large to be held, are
//    replaced by what `complete` makes of their Specs.
//  - An Impl that is one flat elementwise loop, perhaps shared among threads first, takes its length at run
//    time, and so finishes with single masked vectors.
Impl runnable(const Schedule& schedule);

}  // namespace kirsch::core
