#pragma once

// Any host can write x86-64 code, for a listing.
#define XBYAK64
#include <xbyak/xbyak.h>

#include "emit/x86/data_section.h"
#include "emit/x86/machine.h"

namespace kirsch::core::x86 {

// Writes instructions whose registers are allocated. The buffer is ordinary memory, and is never run.
class Assembler : public Xbyak::CodeGenerator {
 public:
  explicit Assembler(std::span<std::uint8_t> buffer) : CodeGenerator(buffer.size(), buffer.data()) {}

  // The parameters on the stack start `stack_parameters_offset` above the stack pointer.
  void begin_function(const MachineFunction& function, int stack_parameters_offset);
  // Any but control flow.
  void write(const Instruction& instruction);
  void write_decrement(const Instruction& end_of_loop);

  [[nodiscard]] const DataSection& data() const { return data_; }

 private:
  void write_vector_special();
  void write_general();
  void write_move();
  void write_mask_move(Operand to, Operand from);
  void write_constant_load();
  void write_fused();
  void write_dot();
  void write_ternary();
  void write_gather();
  void write_masked_store();
  void write_two_address();

  // The operands of the current instruction.
  static Xbyak::Zmm vector(Operand operand);
  static Xbyak::Reg64 general(Operand operand) { return Xbyak::Reg64(operand.reg); }
  static Xbyak::Opmask opmask(Operand operand) { return Xbyak::Opmask(operand.reg - first_mask_register); }
  [[nodiscard]] Xbyak::Zmm masked_result() const;
  Xbyak::Address address(Operand operand);
  Xbyak::Address constant_address(const Value& value, int operand_bytes, int broadcast_bytes);
  Xbyak::Address data_address(const void* bytes, int size, int operand_bytes, bool is_broadcast);
  // The reference lasts until the next call.
  const Xbyak::Operand& register_or_memory(Operand operand);

  const MachineFunction* function_ = nullptr;
  const Instruction* now_ = nullptr;
  int stack_parameters_offset_ = 0;
  DataSection data_;
  Xbyak::Reg last_register_;
  Xbyak::Address last_address_{0, false, Xbyak::RegExp()};
};

}  // namespace kirsch::core::x86
