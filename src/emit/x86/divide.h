#pragma once

#include "emit/x86/vector.h"

namespace kirsch::core::x86 {

// FloorDivide or Modulo of integers.
Vector divide_integers(Op op, const Vector& a, const Vector& b);

}  // namespace kirsch::core::x86
