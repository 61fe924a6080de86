#pragma once

#include "impl/schedule.h"
#include "search/options.h"
#include "steps/chain.h"

namespace kirsch::core {

// Finishes every hole at the lowest cost, within the memory that is left.
Schedule search(const Schedule& schedule, const SearchOptions& options = {});

// Applies any steps, `search` and `complete` too. An illegal one is refused.
Schedule apply_steps(const Schedule& schedule, const std::vector<Step>& steps,
                     const SearchOptions& options = {});

// What both of those start a search from: a program with narrow values must be a Compose, to be narrowed.
Schedule ready_for_search(const Schedule& schedule);

}  // namespace kirsch::core
