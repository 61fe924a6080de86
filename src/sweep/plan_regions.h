#pragma once

#include "sweep/itinerary.h"

namespace kirsch::core {

// `regions()`: a part for each region of a stage, as sweep/regions.h cuts them. A reduction leaves out the
// regions whose terms are its identity, and hands its result from each of the others to the next.
void plan_regions(const Stage& stage, Itinerary& itinerary);

}  // namespace kirsch::core
