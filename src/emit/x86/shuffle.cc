#include "emit/x86/shuffle.h"

#include "emit/x86/arithmetic.h"
#include "emit/x86/convert.h"

namespace kirsch::core::x86 {
namespace {

// The register as 32-bit words.
Vector words_of(const Vector& x) { return {x.builder, x.operand, DType::U32, x.register_bytes() / 4, 4}; }

// The indices of words that move lane `source_of(i)` to lane i.
Operand word_indices(const Vector& x, const std::function<int(int)>& source_of) {
  const int words = x.lane_bytes / 4;
  return words_of(x)
      .tabulate([&](int word) { return (source_of(word / words) * words) + (word % words); })
      .operand;
}

// Replaces the words of `kept` that `mask` has by those that the instruction gives.
Vector merge_words(const Vector& kept, u64 mask, Opcode opcode, std::array<Operand, 2> inputs,
                   int immediate = 0) {
  const Vector result = kept.apply(opcode, {inputs[0], inputs[1], kept.operand}, immediate);
  const Operand bits = kept.builder->constant(Bank::Mask, {mask});
  kept.builder->last().mask = bits;
  return result;
}

Vector zip_words(const Vector& a, const Vector& b, bool is_even) {
  if (a.is_avx512()) {
    return is_even ? merge_words(a, 0xaaaa, Opcode::vmovsldup, {b.operand})
                   : merge_words(b, 0x5555, Opcode::vmovshdup, {a.operand});
  }
  const Vector left = is_even ? a : a.apply(Opcode::vmovshdup, {a.operand});
  const Vector right = is_even ? b.apply(Opcode::vmovsldup, {b.operand}) : b;
  return a.apply(Opcode::vblendps, {left.operand, right.operand}, 0b1010'1010);
}

Vector zip_xmms(const Vector& a, const Vector& b, bool is_even) {
  if (!a.is_avx512()) return a.apply(Opcode::vperm2f128, {a.operand, b.operand}, is_even ? 0x20 : 0x31);
  if (a.register_bytes() == 32) return a.apply(Opcode::vshuff32x4, {a.operand, b.operand}, is_even ? 0 : 3);
  return is_even ? merge_words(a, 0xf0f0, Opcode::vshuff32x4, {b.operand, b.operand}, 0b10'10'00'00)
                 : merge_words(b, 0x0f0f, Opcode::vshuff32x4, {a.operand, a.operand}, 0b11'11'01'01);
}

}  // namespace

Vector zip(const Vector& a, const Vector& b, int group, ir::Zip::Half half) {
  if (a.type == DType::Bool) {
    const Vector left = convert(a, DType::I32);
    return convert(zip(left, convert(b, DType::I32), group, half), DType::Bool);
  }
  const bool is_even = half == ir::Zip::Half::Even;
  switch (group * a.lane_bytes) {
    case 4:
      return zip_words(a, b, is_even);
    case 8:
      return a.apply(is_even ? Opcode::vunpcklpd : Opcode::vunpckhpd, {a.operand, b.operand});
    case 16:
      return zip_xmms(a, b, is_even);
    default:
      return a.apply(Opcode::vshuff32x4, {a.operand, b.operand}, is_even ? 0b01'00'01'00 : 0b11'10'11'10);
  }
}

Vector fold(Op combine, const Vector& x) {
  if (x.type == DType::Bool) {
    const Op bitwise = combine == Op::Add ? Op::Or : combine;
    return convert(fold(bitwise, convert(x, DType::I32)), DType::Bool);
  }
  Vector rest = x;
  while (rest.lanes > 1) rest = compute(combine, low_half(rest), high_half(rest));
  return x.with(rest.operand.as(x.register_bytes()));
}

Vector broadcast_general(const Vector& shape, Operand number) {
  const Operand low = shape.builder->vector(Opcode::ToVector, 16, {number});
  return shape.apply(shape.pick(Opcode::vbroadcastss, Opcode::vpbroadcastq), {low});
}

Vector reverse_lanes(const Vector& x) {
  if (x.register_bytes() > 16) {
    return x.apply(Opcode::vpermps,
                   {word_indices(x, [&](int lane) { return x.lanes - 1 - lane; }), x.operand});
  }
  const int order = x.lane_bytes == 8 ? 0b01'00'11'10 : (x.lanes == 4 ? 0b00'01'10'11 : 0b11'10'00'01);
  return x.apply(Opcode::vpermilps, {x.operand}, order);
}

Vector even_lanes(const Vector& a, const Vector& b) {
  if (a.is_avx512()) {
    return a.apply(Opcode::PermuteTwo,
                   {word_indices(a, [](int lane) { return 2 * lane; }), b.operand, a.operand});
  }
  const Vector mixed =
      a.apply(a.pick(Opcode::vshufps, Opcode::vunpcklpd), {a.operand, b.operand}, 0b10'00'10'00);
  return a.register_bytes() == 16 ? mixed : a.apply(Opcode::vpermpd, {mixed.operand}, 0b11'01'10'00);
}

}  // namespace kirsch::core::x86
