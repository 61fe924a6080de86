#pragma once

#include "cpu/space/nest.h"

// The loops that fit a stage to the caches.
namespace kirsch::core {

// Cuts of the reduction, so that the operands' slices stay in a cache from one register tile to the next.
void add_splits(const Nest& nest);
// Cuts of one family of indices, so that what the other families' loops reuse stays in a cache.
void add_blocks(const Nest& nest);

}  // namespace kirsch::core
