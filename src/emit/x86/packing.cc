#include "emit/x86/packing.h"

#include "emit/x86/arithmetic.h"
#include "emit/x86/convert.h"

namespace kirsch::core::x86 {
namespace {

Opcode widening_opcode(const Vector& shape) {
  const DType type = shape.type;
  if (bytes_of(type) >= 4) return Opcode::Move;
  if (type == DType::F16) return Opcode::vcvtph2ps;
  if (bytes_of(type) == 2) return type == DType::I16 ? Opcode::vpmovsxwd : Opcode::vpmovzxwd;
  if (shape.lane_bytes == 2) return type == DType::I8 ? Opcode::vpmovsxbw : Opcode::vpmovzxbw;
  return type == DType::I8 ? Opcode::vpmovsxbd : Opcode::vpmovzxbd;
}

// The values are in range, so the saturating instructions change none.
Operand pack_integers_avx2(const Vector& x) {
  const bool is_signed = is_signed_integer(x.type);
  const Operand high = x.lanes == 8 ? high_half(x).operand : x.operand;
  const Operand words =
      x.builder->vector(is_signed ? Opcode::vpackssdw : Opcode::vpackusdw, 16, {x.operand.as(16), high});
  if (bytes_of(x.type) == 2) return words;
  return x.builder->vector(is_signed ? Opcode::vpacksswb : Opcode::vpackuswb, 16, {words, words});
}

}  // namespace

Vector unpack(const Vector& shape, Operand packed, const Memory& memory) {
  if (bytes_of(shape.type) >= 4 && packed.is_value()) return shape.with(packed);
  const Vector wide =
      shape.as(shape.type == DType::Bool ? DType::U8 : shape.type).apply(widening_opcode(shape), {packed});
  shape.builder->last().memory = memory;
  if (shape.type == DType::BF16) return (wide.as_unsigned() << 16).as(DType::BF16);
  return convert(wide, shape.type);
}

Operand pack(const Vector& x) {
  if (bytes_of(x.type) >= 4) return x.operand;
  if (x.type == DType::Bool) return pack(convert(x, DType::U8));
  if (x.type == DType::BF16) return pack((x.as_unsigned() >> 16).as(DType::U16));
  const int bytes = packed_register_bytes(x);
  if (x.type == DType::F16)
    return x.builder->vector(Opcode::vcvtps2ph, bytes, {x.operand}, round_to_nearest_even);
  if (!x.is_avx512()) return pack_integers_avx2(x);
  return x.builder->vector(bytes_of(x.type) == 1 ? Opcode::vpmovdb : Opcode::vpmovdw, bytes, {x.operand});
}

}  // namespace kirsch::core::x86
