#pragma once

#include "spec/spec_builder.h"

namespace kirsch::core {

// The same computation with as few indices as the layouts allow. Blocked indices are split in two, those
// of size 1 are dropped, the rest are ordered as memory is, and neighbours that are contiguous in every
// operand are joined. `names` may be empty. The Spec has no operand in registers, and is no Compose.
Piece merge_indices(const Spec& spec, const Names& names);

// Whether merging does more than drop indices of size 1.
bool is_worth_merging(const Spec& spec);

}  // namespace kirsch::core
