#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "base/arithmetic.h"
#include "emit/x86/opcodes.h"
#include "target/isa.h"

// Machine instructions over values. A function goes through these steps:
//   select.h       vector IR to instructions, with a fresh value for every temporary
//   join_loads.h   overlapping loads to shuffles
//   fold_inputs.h  loads and negations into the instructions that use them
//   allocate.h     values to registers and stack slots
//   encode.h       bytes
namespace kirsch::core::x86 {

enum class Bank : std::uint8_t { General, Vector, Mask };
constexpr int bank_count = 3;

// Registers have one numbering: the general ones as the processor has them, then the vectors and the masks.
constexpr int first_vector_register = 16;
constexpr int first_mask_register = 48;
constexpr int register_total = 56;
constexpr u64 callee_saved_registers = 0xf028;  // rbx, rbp and r12 to r15.

// The bytes of the widest register.
using Pattern = std::array<u64, 8>;

// Something that lives in a register or else in its home: the data section for a constant, the caller's
// frame for a parameter that arrives there, or a slot in the function's own frame.
struct Value {
  Bank bank = Bank::General;
  int bytes = 8;             // A mask has 2, or 8 for more than 16 lanes.
  int constant = -1;         // In MachineFunction::constants.
  int stack_parameter = -1;  // Its place among those on the stack.
  int slot_offset = -1;      // From the stack pointer, once allocated, if it is ever spilled.
};

struct Operand {
  static constexpr int none = -1;
  static constexpr int memory = -2;  // The instruction's Memory.

  int value = none;
  std::uint8_t bytes = 8;  // The part of the register that is meant: 16 is xmm, whatever the value's size.
  std::int16_t reg = -1;   // Once allocated; -1 is the value's home.

  [[nodiscard]] bool is_value() const { return value >= 0; }
  [[nodiscard]] Operand as(int size) const { return {value, static_cast<std::uint8_t>(size), reg}; }
};

// base + index * scale + displacement. With no base, the stack pointer is meant.
struct Memory {
  Operand base;
  Operand index;
  std::int32_t displacement = 0;
  std::uint8_t scale = 1;
  bool is_broadcast = false;
};

// It reads all its inputs before it writes its result, and at most one operand is in memory.
struct Instruction {
  static constexpr int read_count = 6;

  Opcode opcode = Opcode::Nothing;
  Operand result;
  std::array<Operand, 3> inputs;
  // The result's inactive lanes are those of inputs[2], or zero without it.
  Operand mask;
  Memory memory;
  int origin = -1;
  i64 immediate = 0;

  // The inputs first, then the mask and the address's registers.
  Operand& read(int position) {
    if (position < 3) return inputs[position];
    return position == 3 ? mask : (position == 4 ? memory.base : memory.index);
  }
  [[nodiscard]] bool has_memory() const {
    return result.value == Operand::memory || inputs[0].value == Operand::memory ||
           inputs[1].value == Operand::memory || inputs[2].value == Operand::memory;
  }
  [[nodiscard]] Traits traits() const {
    Traits found = traits_of(opcode);
    if (mask.is_value() && inputs[2].is_value()) found.tied_inputs = 4;
    return found;
  }
  // Whether it ends a stretch of straight-line code.
  [[nodiscard]] bool is_control() const { return opcode >= Opcode::Call && opcode <= Opcode::EndLoop; }
};

// Value i is parameter i. The frame starts with room for the arguments of calls, and the slots follow.
struct MachineFunction {
  Isa isa = Isa::Avx2;
  std::vector<Value> values;
  std::vector<Pattern> constants;
  std::vector<Instruction> code;
  int state = -1;  // The value that is the address of the CallState.
  int frame_bytes = 0;
  bool needs_fence = false;
  u64 used_registers = 0;  // Once allocated.
};

}  // namespace kirsch::core::x86
