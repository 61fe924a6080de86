#pragma once

#include <vector>

#include "emit/x86/place.h"

namespace kirsch::core::x86 {

// ir::StoreInterleaved. ir/stride.h counts its instructions.
void store_interleaved(std::vector<Vector> channels, const Place& place);

}  // namespace kirsch::core::x86
