#pragma once

#include <bit>
#include <functional>

#include "emit/x86/builder.h"
#include "graph/dtype.h"
#include "graph/op.h"

namespace kirsch::core::x86 {

// The forms of an instruction for 1, 2, 4 and 8 bytes.
using BySize = std::array<Opcode, 4>;

constexpr Opcode for_size(const BySize& opcodes, int bytes) {
  return opcodes[std::countr_zero(static_cast<unsigned>(bytes))];
}

constexpr DType signed_type_of(int bytes) {
  return bytes == 1 ? DType::I8 : (bytes == 2 ? DType::I16 : (bytes == 4 ? DType::I32 : DType::I64));
}
constexpr DType unsigned_type_of(int bytes) {
  return bytes == 1 ? DType::U8 : (bytes == 2 ? DType::U16 : (bytes == 4 ? DType::U32 : DType::U64));
}

// A typed value, whose operations emit instructions. In a register:
//  - an integer of 8 or 16 bits is sign- or zero-extended to its lane, and an f16 or bf16 is the f32 of its
//    value;
//  - a bool is a bit of a mask register on AVX-512. On AVX2 it is a lane of all ones or all zeros, as wide
//    as what it was computed from, so that comparing and selecting f64 needs no shuffle;
//  - whatever lies past the last lane is unspecified.
struct Vector {
  Builder* builder = nullptr;
  Operand operand;
  DType type = DType::F32;
  int lanes = 0;
  int lane_bytes = 4;

  [[nodiscard]] bool is_avx512() const { return builder->is_avx512(); }
  [[nodiscard]] bool is_in_mask_register() const { return type == DType::Bool && is_avx512(); }
  [[nodiscard]] bool has_narrow_lanes() const { return lane_bytes < 4; }
  [[nodiscard]] bool is_extended() const { return bytes_of(type) < lane_bytes; }
  [[nodiscard]] Opcode pick(Opcode for_4_bytes, Opcode for_8_bytes) const {
    KIRSCH_CHECK(!has_narrow_lanes());
    return lane_bytes == 4 ? for_4_bytes : for_8_bytes;
  }
  [[nodiscard]] Opcode pick(const BySize& opcodes) const { return for_size(opcodes, lane_bytes); }

  // The same lanes as another type, with no value yet. A bool keeps the width of the lanes, and narrow ones
  // stay so.
  [[nodiscard]] Vector shaped(DType other) const;
  // The same bits as another type, whose lanes are as wide.
  [[nodiscard]] Vector as(DType other) const { return {builder, operand, other, lanes, lane_bytes}; }
  [[nodiscard]] Vector as_unsigned() const { return as(unsigned_type_of(lane_bytes)); }
  [[nodiscard]] Vector as_signed() const { return as(signed_type_of(lane_bytes)); }
  // The whole register, as unsigned integers of this size.
  [[nodiscard]] Vector in_pieces_of(int bytes) const {
    return {builder, operand, unsigned_type_of(bytes), register_bytes() / bytes, bytes};
  }

  // These make a new vector with the type and lanes of this one.
  [[nodiscard]] Vector with(Operand other) const { return {builder, other, type, lanes, lane_bytes}; }
  [[nodiscard]] Vector fresh() const;
  [[nodiscard]] Vector apply(Opcode opcode, std::array<Operand, 3> inputs, i64 immediate = 0) const;
  [[nodiscard]] Vector tabulate(const std::function<u64(int lane)>& bits_in) const;
  [[nodiscard]] Vector splat_bits(u64 bits) const;  // As a register holds them.
  [[nodiscard]] Vector splat(double number) const;

  // The bits of every lane, if it is a constant whose lanes are equal.
  [[nodiscard]] std::optional<u64> splatted_bits() const;
  [[nodiscard]] int register_bytes() const { return std::max(16, lanes * lane_bytes); }
  [[nodiscard]] int mask_bytes() const { return lanes <= 16 ? 2 : 8; }
};

constexpr u64 low_bits(int count) { return count >= 64 ? ~u64{0} : (u64{1} << count) - 1; }

inline Operand zero_register(Builder& builder, int bytes) {
  return builder.constant(Bank::Vector, {}, bytes);
}

// Register `part` of `part_bytes` within a wider one, and the wider one with that part replaced.
Operand extract_part(Builder& builder, Operand whole, int part_bytes, int part);
Operand insert_part(Builder& builder, Operand whole, Operand piece, int part);

// The low and the high half of the lanes, and the vector that has both.
Vector low_half(const Vector& x);
Vector high_half(const Vector& x);
Vector concatenate(const Vector& low, const Vector& high);

// The low 32 bits of each 64-bit lane, as `type`.
Vector narrow_lanes(const Vector& x, DType type);

}  // namespace kirsch::core::x86
