#pragma once

#include "emit/x86/vector.h"

// Bits, comparisons and masks.
namespace kirsch::core::x86 {

constexpr BySize maskable_moves = {Opcode::vmovdqu8, Opcode::vmovdqu16, Opcode::vmovups, Opcode::vmovupd};

// These take floats too, as their bits.
Vector operator&(const Vector& a, const Vector& b);
Vector operator|(const Vector& a, const Vector& b);
Vector operator^(const Vector& a, const Vector& b);
Vector operator~(const Vector& a);
// Of bools: a and not b.
Vector and_not(const Vector& a, const Vector& b);

// Equal, NotEqual, Less or LessEqual.
Vector compare(Op op, const Vector& a, const Vector& b);
Vector is_nan(const Vector& x);
Vector is_not_nan(const Vector& x);

// A bool in lanes of this width, which matters on AVX2 alone.
Vector resize_mask(const Vector& mask, int lane_bytes);

Vector select(const Vector& mask, const Vector& if_true, const Vector& if_false);
// Likewise, by a mask that is known now. The vectors have one type.
Vector blend(const std::function<bool(int lane)>& is_true, const Vector& if_true, const Vector& if_false);
Vector zero_unless(const Vector& mask, const Vector& x);

// Emits what `body` does out of line, to run if any lane of `mask` is true.
void if_any(const Vector& mask, const std::function<void()>& body);

// If any lane of `mask` is true, reports that `check` has failed for that lane of `culprit`.
void report_lanes(int check, const Vector& mask, const Vector& culprit);

// Where `mask` is true, `op` of a and b by `run_lane_call`; elsewhere `otherwise`.
Vector call_for_lanes(Op op, const Vector& mask, std::array<Vector, 2> arguments, const Vector& otherwise);

}  // namespace kirsch::core::x86
