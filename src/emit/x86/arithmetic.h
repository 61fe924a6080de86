#pragma once

#include "emit/x86/vector.h"

namespace kirsch::core::x86 {

// A primitive whose arguments have its result's type. Integers wrap to that type.
Vector compute(Op op, const Vector& a);
Vector compute(Op op, const Vector& a, const Vector& b);
Vector multiply_add(const Vector& a, const Vector& b, const Vector& c);

inline Vector operator+(const Vector& a, const Vector& b) { return compute(Op::Add, a, b); }
inline Vector operator-(const Vector& a, const Vector& b) { return compute(Op::Subtract, a, b); }
inline Vector operator*(const Vector& a, const Vector& b) { return compute(Op::Multiply, a, b); }
inline Vector operator<<(const Vector& a, int count) { return compute(Op::ShiftLeft, a, a.splat(count)); }
inline Vector operator>>(const Vector& a, int count) { return compute(Op::ShiftRight, a, a.splat(count)); }

// Extends the low bits of each lane, as many as an integer type has, over the rest.
Vector wrap_to_type(const Vector& x);

}  // namespace kirsch::core::x86
