#pragma once

#include "emit/x86/place.h"

// Loads and stores. None touches a byte of an inactive lane, or one outside the span of the active ones.
namespace kirsch::core::x86 {

Vector load(const Vector& shape, const Place& place);
Vector load_broadcast(const Vector& shape, const Place& place);
// The same in packed form; see packing.h.
Operand broadcast_packed(const Vector& shape, const Place& place);
Vector gather(const Vector& shape, const Place& place, const Vector& offsets);

void store(const Vector& x, const Place& place);
void store_streaming(const Vector& x, const Place& place);

}  // namespace kirsch::core::x86
