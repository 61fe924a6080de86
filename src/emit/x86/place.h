#pragma once

#include "emit/x86/active_lanes.h"

// Addresses, and moves of one piece of a register.
namespace kirsch::core::x86 {

// Where the lanes of a vector are.
struct Place {
  Operand base;
  i64 displacement = 0;
  i64 stride_bytes = 0;
  ir::Lanes lanes;
  LaneMasks* masks = nullptr;
};

inline bool is_fixed(const ir::Lanes& lanes) { return lanes.end.reg.id < 0; }

Memory byte_address(Builder& builder, const Place& place, i64 offset);
Memory lane_address(Builder& builder, const Place& place, int lane);
// `indices` is a general register or a vector. The displacement is short.
Memory indexed_address(Builder& builder, const Place& place, Operand indices, int scale);

constexpr BySize insert_opcodes = {Opcode::vpinsrb, Opcode::vpinsrw, Opcode::vpinsrd, Opcode::vpinsrq};

// A register whose first `bytes`, a power of two, are loaded. The rest are zero.
Operand load_low(Builder& builder, int bytes, int register_bytes, const Memory& memory);
// Element `position`, of up to 8 `bytes`, of the register's first 16.
void store_element(Builder& builder, Operand part, int position, int bytes, const Memory& memory);
void store_low(Builder& builder, Operand source, int bytes, const Memory& memory);

}  // namespace kirsch::core::x86
