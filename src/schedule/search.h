#pragma once

#include "impl/schedule.h"
#include "search/options.h"
#include "steps/chain.h"

namespace kirsch::core {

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
