#include "emit/x86/vector.h"

namespace kirsch::core::x86 {
namespace {

// The low `bytes` of `bits`, as often as they fit.
u64 repeated(u64 bits, int bytes) { return (bits & low_bits(8 * bytes)) * (~u64{0} / low_bits(8 * bytes)); }

}  // namespace

Vector Vector::shaped(DType other) const {
  return {builder,
          {},
          other,
          lanes,
          other == DType::Bool || has_narrow_lanes() ? lane_bytes : lane_bytes_of(other)};
}

Vector Vector::fresh() const {
  if (is_in_mask_register()) return with(builder->temporary(Bank::Mask, mask_bytes()));
  return with(builder->temporary(Bank::Vector, register_bytes()));
}

Vector Vector::apply(Opcode opcode, std::array<Operand, 3> inputs, i64 immediate) const {
  const Vector result = fresh();
  builder->emit(opcode, result.operand, inputs, immediate);
  return result;
}

Vector Vector::tabulate(const std::function<u64(int lane)>& bits_in) const {
  Pattern pattern{};
  for (int lane = 0; lane < lanes; ++lane) {
    const int bit = is_in_mask_register() ? lane : lane * lane_bytes * 8;
    pattern[bit / 64] |= (bits_in(lane) & low_bits(is_in_mask_register() ? 1 : lane_bytes * 8)) << (bit % 64);
  }
  if (is_in_mask_register()) return with(builder->constant(Bank::Mask, pattern, mask_bytes()));
  return with(builder->constant(Bank::Vector, pattern, register_bytes()));
}

Vector Vector::splat_bits(u64 bits) const {
  if (is_in_mask_register())
    return with(builder->constant(Bank::Mask, {bits == 0 ? 0 : low_bits(8 * mask_bytes())}, mask_bytes()));
  Pattern pattern;
  pattern.fill(repeated(bits, lane_bytes));
  return with(builder->constant(Bank::Vector, pattern, register_bytes()));
}

Vector Vector::splat(double number) const {
  if (type == DType::Bool) return splat_bits(number == 0 ? 0 : ~u64{0});
  if (is_float(type)) return splat_bits(bits_of(number, lane_bytes == 4 ? DType::F32 : DType::F64));
  return splat_bits(static_cast<i64>(number));
}

std::optional<u64> Vector::splatted_bits() const {
  const Pattern* pattern = builder->pattern_of(operand);
  if (pattern == nullptr || is_in_mask_register()) return std::nullopt;
  const u64 word = pattern->front();
  if (word != repeated(word, lane_bytes)) return std::nullopt;
  for (const u64 other : *pattern) {
    if (other != word) return std::nullopt;
  }
  return word & low_bits(8 * lane_bytes);
}

Operand extract_part(Builder& builder, Operand whole, int part_bytes, int part) {
  if (part == 0) return whole.as(part_bytes);
  const Opcode evex = part_bytes == 32 ? Opcode::vextractf32x8 : Opcode::vextractf32x4;
  return builder.vector(builder.is_avx512() ? evex : Opcode::vextractf128, part_bytes, {whole}, part);
}

Operand insert_part(Builder& builder, Operand whole, Operand piece, int part) {
  const Opcode evex = piece.bytes == 32 ? Opcode::vinsertf32x8 : Opcode::vinsertf32x4;
  return builder.vector(builder.is_avx512() ? evex : Opcode::vinsertf128, whole.bytes, {whole, piece}, part);
}

Vector low_half(const Vector& x) {
  Vector half = x;
  half.lanes /= 2;
  return half.with(x.operand.as(half.register_bytes()));
}

Vector high_half(const Vector& x) {
  const Vector half = low_half(x);
  const int bytes = half.lanes * half.lane_bytes;
  if (bytes >= 16) return half.with(extract_part(*x.builder, x.operand, bytes, 1));
  if (bytes < 4) return half.apply(Opcode::vpsrld, {half.operand}, i64{8} * bytes);
  return half.apply(Opcode::vpermilps, {half.operand}, bytes == 8 ? 0b11'10'11'10 : 0b01'01'01'01);
}

Vector concatenate(const Vector& low, const Vector& high) {
  Vector whole = low;
  whole.lanes *= 2;
  KIRSCH_CHECK(whole.register_bytes() > 16);
  return whole.with(insert_part(*low.builder, low.operand.as(whole.register_bytes()), high.operand, 1));
}

Vector narrow_lanes(const Vector& x, DType type) {
  const Vector shape = {x.builder, {}, type, x.lanes, 4};
  if (x.is_avx512()) return shape.apply(Opcode::vpmovqd, {x.operand});
  const Operand high = x.lanes == 2 ? x.operand : high_half(x).operand;
  return shape.apply(Opcode::vshufps, {x.operand.as(16), high}, 0b10'00'10'00);
}

}  // namespace kirsch::core::x86
