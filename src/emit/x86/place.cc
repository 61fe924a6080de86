#include "emit/x86/place.h"

#include "ir/fields.h"

namespace kirsch::core::x86 {

Memory byte_address(Builder& builder, const Place& place, i64 offset) {
  return builder.at(place.base, ir::wrapping_add(place.displacement, offset));
}

Memory lane_address(Builder& builder, const Place& place, int lane) {
  return byte_address(builder, place, ir::wrapping_multiply(place.stride_bytes, lane));
}

Memory indexed_address(Builder& builder, const Place& place, Operand indices, int scale) {
  Memory memory = builder.at(place.base, place.displacement);
  if (memory.index.is_value()) memory.base = builder.general(Opcode::Add, {memory.base, memory.index});
  memory.index = indices;
  memory.scale = static_cast<std::uint8_t>(scale);
  return memory;
}

// Any instruction that writes part of a register clears the rest.
Operand load_low(Builder& builder, int bytes, int register_bytes, const Memory& memory) {
  const Operand result = builder.temporary(Bank::Vector, register_bytes);
  if (bytes <= 2) {
    builder.emit(bytes == 1 ? Opcode::vpinsrb : Opcode::vpinsrw, result.as(16),
                 {zero_register(builder, 16), memory_operand(bytes)});
  } else {
    const Opcode opcode = bytes == 4 ? Opcode::vmovss : (bytes == 8 ? Opcode::vmovsd : Opcode::Move);
    builder.emit(opcode, result.as(std::max(bytes, 16)), {memory_operand(bytes)});
  }
  builder.last().memory = memory;
  return result;
}

void store_element(Builder& builder, Operand part, int position, int bytes, const Memory& memory) {
  constexpr BySize extracts = {Opcode::vpextrb, Opcode::vpextrw, Opcode::vpextrd, Opcode::vpextrq};
  const bool is_low = position == 0 && bytes >= 4;
  builder
      .emit(is_low ? Opcode::StoreLow : for_size(extracts, bytes), memory_operand(bytes), {part.as(16)},
            is_low ? bytes : position)
      .memory = memory;
}

void store_low(Builder& builder, Operand source, int bytes, const Memory& memory) {
  bytes >= 16 ? builder.store(source.as(bytes), memory) : store_element(builder, source, 0, bytes, memory);
}

}  // namespace kirsch::core::x86
