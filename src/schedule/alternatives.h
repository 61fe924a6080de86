#pragma once

#include "impl/schedule.h"
#include "search/options.h"

namespace kirsch::core {

// Up to `count` different ways to finish the holes: what `search` gives, then others by rising cost from the
// space without `lifted_rules`. They differ in register tile, packing, prefetch, cuts or loop order.
std::vector<Schedule> search_alternatives(const Schedule& schedule, int count, u64 lifted_rules,
                                          const SearchOptions& options = {});

}  // namespace kirsch::core
