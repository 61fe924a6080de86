#pragma once

#include "emit/x86/active_lanes.h"

// Loads and stores. None touches a byte of an inactive lane.
namespace kirsch::core::x86 {

// Where the lanes of a vector are.
struct Place {
  Operand base;
  i64 displacement = 0;
  i64 stride_bytes = 0;
  ir::Lanes lanes;
  LaneMasks* masks = nullptr;
};

Vector load(const Vector& shape, const Place& place);
Vector load_broadcast(const Vector& shape, const Place& place);
// The same in packed form; see packing.h.
Operand broadcast_packed(const Vector& shape, const Place& place);
Vector gather(const Vector& shape, const Place& place, const Vector& offsets);

void store(const Vector& x, const Place& place);
void store_streaming(const Vector& x, const Place& place);

}  // namespace kirsch::core::x86
