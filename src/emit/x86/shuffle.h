#pragma once

#include <span>

#include "emit/x86/vector.h"
#include "ir/ir.h"

// Operations across lanes; ir.h says what each does.
namespace kirsch::core::x86 {

Vector zip(const Vector& a, const Vector& b, int group, ir::Zip::Half half);
Vector fold(Op combine, const Vector& x);

constexpr BySize broadcast_opcodes = {Opcode::vpbroadcastb, Opcode::vpbroadcastw, Opcode::vbroadcastss,
                                      Opcode::vpbroadcastq};

// A general register in every lane of a vector like `shape`.
Vector broadcast_general(const Vector& shape, Operand number);

// For lanes that are no bools.
Vector reverse_lanes(const Vector& x);
// For lanes that are not narrow, in a register of 32 bytes or more.
Vector permute_lanes(const Vector& x, const std::function<int(int lane)>& source_of);
// Each byte of the register comes from that place among the same 16 bytes, or is zero if it is negative.
Vector shuffle_bytes(const Vector& x, const std::function<int(int byte)>& source_of);

struct LaneSource {
  int vector;
  int lane;
};
// On AVX-512, for lanes that are not narrow: each lane of the register, from at least two of the sources.
Vector gather_lanes(std::span<const Vector> sources, const std::function<LaneSource(int lane)>& source_of);

// Lanes 0, 2, 4 and so on of `a`, and then those of `b`. They fill their registers.
Vector even_lanes(const Vector& a, const Vector& b);

}  // namespace kirsch::core::x86
