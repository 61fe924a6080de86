#pragma once

#include "emit/x86/vector.h"
#include "ir/ir.h"

// Operations across lanes; ir.h says what each does.
namespace kirsch::core::x86 {

Vector zip(const Vector& a, const Vector& b, int group, ir::Zip::Half half);
Vector fold(Op combine, const Vector& x);

// A general register in every lane of a vector like `shape`.
Vector broadcast_general(const Vector& shape, Operand number);

// For lanes that are no bools.
Vector reverse_lanes(const Vector& x);
// Lanes 0, 2, 4 and so on of `a`, and then those of `b`. They fill their registers.
Vector even_lanes(const Vector& a, const Vector& b);

}  // namespace kirsch::core::x86
