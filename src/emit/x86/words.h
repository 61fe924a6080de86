#pragma once

#include "emit/x86/memory.h"
#include "graph/dot.h"

// Words that hold groups of narrow integers; see graph/dot.h.
namespace kirsch::core::x86 {

// `addend` is read just if the Dot has one.
Vector dot(Dot kind, const Vector& a, const Vector& b, Operand addend);

Vector widen_bytes(const Vector& pairs);
// These give `widen_bytes` of what `load` and `load_broadcast` would.
Vector load_widened(const Vector& shape, const Place& place);
Vector load_broadcast_widened(const Vector& shape, const Place& place);

}  // namespace kirsch::core::x86
