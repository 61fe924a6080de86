#pragma once

#include "sweep/itinerary.h"
#include "sweep/regions.h"

namespace kirsch::core {

// With `by_rows`, the regions that lie side by side along the innermost index are taken a row at a time, so
// that the ends of a row find its lines in the cache. Tasks then share the rows.
struct RegionOrder {
  bool by_rows = false;
  int tasks = 1;
};

// `regions()`: a part for each region of a stage, as sweep/regions.h cuts them. A reduction leaves out the
// regions whose terms are its identity, and hands its result from each of the others to the next.
void plan_regions(const Stage& stage, RegionOrder order, Itinerary& itinerary);

// The stage at the points of a box, whose extents `leg` sets. The leg is skipped if the box has no results.
Stage within_box(Stage stage, const std::vector<Interval>& box, Leg& leg, Itinerary& itinerary);

}  // namespace kirsch::core
