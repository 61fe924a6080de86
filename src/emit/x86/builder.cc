#include "emit/x86/builder.h"

#include <algorithm>

#include "base/interrupts.h"

namespace kirsch::core::x86 {

Operand Builder::temporary(Bank bank, int bytes) {
  function_.values.push_back({bank, bytes});
  return Operand{static_cast<int>(function_.values.size()) - 1}.as(bytes);
}

Operand Builder::constant(Bank bank, const Pattern& pattern, int bytes) {
  const auto [entry, is_new] = constant_values_.try_emplace({bank, pattern});
  if (is_new) {
    entry->second = temporary(bank, bytes).value;
    function_.values.back().constant = static_cast<int>(function_.constants.size());
    function_.constants.push_back(pattern);
  }
  Value& value = function_.values[entry->second];
  value.bytes = std::max(value.bytes, bytes);
  return Operand{entry->second}.as(bytes);
}

const Pattern* Builder::pattern_of(Operand operand) const {
  const int constant = operand.is_value() ? function_.values[operand.value].constant : -1;
  return constant < 0 ? nullptr : &function_.constants[constant];
}

Instruction& Builder::emit(Opcode opcode, Operand result, std::array<Operand, 3> inputs, i64 immediate) {
  note_progress();
  return function_.code.emplace_back(Instruction{opcode, result, inputs, {}, {}, origin_, immediate});
}

Operand Builder::general(Opcode opcode, std::array<Operand, 3> inputs, i64 immediate) {
  return emit(opcode, temporary(Bank::General), inputs, immediate).result;
}

Operand Builder::vector(Opcode opcode, int bytes, std::array<Operand, 3> inputs, i64 immediate) {
  return emit(opcode, temporary(Bank::Vector, bytes), inputs, immediate).result;
}

void Builder::assign(Operand target, Operand source) {
  if (source.value >= first_temporary_ && last().result.value == source.value) {
    last().result.value = target.value;
  } else if (source.value != target.value) {
    emit(Opcode::Move, target, {source.as(target.bytes)});
  }
}

Memory Builder::at(Operand base, i64 displacement) {
  if (fits_int32(displacement)) return {base, {}, static_cast<std::int32_t>(displacement)};
  return {base, integer(displacement)};
}

Memory Builder::in_frame(std::size_t offset, std::size_t bytes) {
  function_.frame_bytes = std::max(function_.frame_bytes, static_cast<int>(offset + bytes));
  return {{}, {}, static_cast<std::int32_t>(offset)};
}

void Builder::store(Operand source, const Memory& memory) {
  emit(Opcode::Move, memory_operand(source.bytes), {source}).memory = memory;
}

}  // namespace kirsch::core::x86
