#pragma once

#include "emit/x86/vector.h"

namespace kirsch::core::x86 {

// Op::ShiftLeft and Op::ShiftRight. Narrow lanes take only a constant count.
Vector shift_left(const Vector& a, const Vector& count);
Vector shift_right(const Vector& a, const Vector& count);

}  // namespace kirsch::core::x86
