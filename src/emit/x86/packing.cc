#include "emit/x86/packing.h"

#include "emit/x86/arithmetic.h"
#include "emit/x86/convert.h"
#include "emit/x86/logic.h"

namespace kirsch::core::x86 {
namespace {

Opcode widening_opcode(const Vector& shape) {
  const DType type = shape.type;
  if (!shape.is_extended()) return Opcode::Move;
  if (type == DType::F16) return Opcode::vcvtph2ps;
  if (bytes_of(type) == 2) return type == DType::I16 ? Opcode::vpmovsxwd : Opcode::vpmovzxwd;
  if (shape.lane_bytes == 2) return type == DType::I8 ? Opcode::vpmovsxbw : Opcode::vpmovzxbw;
  return type == DType::I8 ? Opcode::vpmovsxbd : Opcode::vpmovzxbd;
}

// A lane that is outside the type's range saturates.
Operand pack_integers_avx2(const Vector& x) {
  const Opcode to_words = x.type == DType::U16 ? Opcode::vpackusdw : Opcode::vpackssdw;
  const Opcode to_bytes = x.type == DType::U8 ? Opcode::vpackuswb : Opcode::vpacksswb;
  const Operand high = x.register_bytes() == 32 ? high_half(x).operand : x.operand;
  const Operand halved =
      x.builder->vector(x.lane_bytes == 4 ? to_words : to_bytes, 16, {x.operand.as(16), high});
  return x.lane_bytes == 2 * bytes_of(x.type) ? halved : x.builder->vector(to_bytes, 16, {halved, halved});
}

// Whatever is too low, and NaN, converts to the least i32, which packing raises to the type's least.
Operand pack_floats_avx2(const Vector& x, DType type) {
  const bool is_signed = is_signed_integer(type);
  const Vector most = x.splat(static_cast<double>(low_bits((8 * bytes_of(type)) - (is_signed ? 1 : 0))));
  const Vector bounded = compute(Op::Lesser, most, is_signed ? zero_unless(is_not_nan(x), x) : x);
  return pack_integers_avx2(x.shaped(type).apply(Opcode::vcvttps2dq, {bounded.operand}));
}

}  // namespace

Vector unpack(const Vector& shape, Operand packed, const Memory& memory) {
  Vector wide = shape.as(shape.type == DType::Bool ? DType::U8 : shape.type).with(packed);
  if (shape.is_extended() || !packed.is_value()) {
    wide = wide.apply(widening_opcode(shape), {packed});
    shape.builder->last().memory = memory;
  }
  if (shape.type == DType::BF16) return (wide.as_unsigned() << 16).as(DType::BF16);
  return convert(wide, shape.type);
}

Operand pack(const Vector& x) {
  if (x.type == DType::Bool) return pack(convert(x, DType::U8));
  if (!x.is_extended()) return x.operand;
  if (x.type == DType::BF16) return pack((x.as_unsigned() >> 16).as(DType::U16));
  const int bytes = packed_register_bytes(x);
  if (x.type == DType::F16)
    return x.builder->vector(Opcode::vcvtps2ph, bytes, {x.operand}, round_to_nearest_even);
  if (!x.is_avx512()) return pack_integers_avx2(x);
  const Opcode from_32_bits = bytes_of(x.type) == 1 ? Opcode::vpmovdb : Opcode::vpmovdw;
  return x.builder->vector(x.lane_bytes == 2 ? Opcode::vpmovwb : from_32_bits, bytes, {x.operand});
}

Vector convert_to_dense(const Vector& x, DType type) {
  const Vector shape = dense_shape(x.shaped(type));
  if (x.type == DType::Bool || x.lane_bytes == 8) return make_dense(convert(x, type));
  if (is_float(x.type))
    return x.is_avx512() ? make_dense(convert(x, type)) : shape.with(pack_floats_avx2(x, type));
  if (bytes_of(x.type) < bytes_of(type)) return shape.with(pack(x.as(signed_type_of(bytes_of(type)))));
  if (bytes_of(x.type) == bytes_of(type)) return shape.with(pack(x));
  // AVX-512's packing drops the upper bits by itself.
  return shape.with(pack(x.is_avx512() ? x.as(type) : convert(x, unsigned_type_of(bytes_of(type)))));
}

}  // namespace kirsch::core::x86
