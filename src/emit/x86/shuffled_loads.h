#pragma once

#include "emit/x86/place.h"

// Loads that read the span of the active lanes in a few wide pieces, and shuffle those. ir/stride.h counts
// their instructions.
namespace kirsch::core::x86 {

// Each 16 bytes of the register from its own offset, or anything for one of -1.
Vector load_windows(const Vector& shape, const Place& place, std::span<const int> starts);

// A fixed range of elements of 1 or 2 bytes, at a stride of 1 to 4 elements.
Vector load_by_byte_shuffles(const Vector& shape, const Place& place);
// All lanes, of 4 or 8 bytes, at a stride that is Alternate or Interleaved.
Vector load_by_lane_shuffles(const Vector& shape, const Place& place);

}  // namespace kirsch::core::x86
