#pragma once

#include <map>
#include <optional>

#include "emit/x86/machine.h"

namespace kirsch::core::x86 {

// Appends instructions to a function.
class Builder {
 public:
  explicit Builder(Isa isa) { function_.isa = isa; }

  [[nodiscard]] bool is_avx512() const { return function_.isa == Isa::Avx512; }
  MachineFunction& function() { return function_; }
  void set_origin(int line) { origin_ = line; }
  [[nodiscard]] int origin() const { return origin_; }

  Operand temporary(Bank bank, int bytes = 8);
  // Equal constants are one value.
  Operand constant(Bank bank, const Pattern& pattern, int bytes = 8);
  Operand integer(i64 number) { return constant(Bank::General, {static_cast<u64>(number)}); }
  // Null unless the operand is a constant.
  [[nodiscard]] const Pattern* pattern_of(Operand operand) const;

  // The reference lasts until the next instruction.
  Instruction& emit(Opcode opcode, Operand result = {}, std::array<Operand, 3> inputs = {},
                    i64 immediate = 0);
  // Emits into a temporary, and returns that.
  Operand general(Opcode opcode, std::array<Operand, 3> inputs, i64 immediate = 0);
  Operand vector(Opcode opcode, int bytes, std::array<Operand, 3> inputs, i64 immediate = 0);
  Instruction& last() { return function_.code.back(); }

  // Temporaries made from here on are read by nothing after the next `assign`.
  void begin_statement() { first_temporary_ = static_cast<int>(function_.values.size()); }
  void assign(Operand target, Operand source);

  Memory at(Operand base, i64 displacement);
  // The start of the frame holds the arguments of calls.
  Memory in_frame(std::size_t offset, std::size_t bytes);
  void store(Operand source, const Memory& memory);

  // The address of the CallState.
  [[nodiscard]] Operand state() const { return {function_.state}; }

 private:
  MachineFunction function_;
  std::map<std::pair<Bank, Pattern>, int> constant_values_;
  int origin_ = -1;
  int first_temporary_ = 0;
};

// Stands for the instruction's Memory, of this size.
constexpr Operand memory_operand(int bytes) { return {Operand::memory, static_cast<std::uint8_t>(bytes)}; }

constexpr bool fits_int32(i64 number) { return number == static_cast<std::int32_t>(number); }

}  // namespace kirsch::core::x86
