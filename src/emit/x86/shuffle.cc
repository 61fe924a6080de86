#include "emit/x86/shuffle.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "emit/x86/arithmetic.h"
#include "emit/x86/convert.h"

namespace kirsch::core::x86 {
namespace {

// The indices of words that move lane `source_of(i)` to lane i.
Operand word_indices(const Vector& x, const std::function<int(int)>& source_of) {
  const int words = x.lane_bytes / 4;
  return x.in_pieces_of(4)
      .tabulate([&](int word) { return (source_of(word / words) * words) + (word % words); })
      .operand;
}

// Replaces the words of `kept` that `mask` has by those that the instruction gives.
Vector merge_words(const Vector& kept, u64 mask, Opcode opcode, std::array<Operand, 2> inputs,
                   int immediate = 0) {
  const Vector result = kept.apply(opcode, {inputs[0], inputs[1], kept.operand}, immediate);
  const Operand bits = kept.builder->constant(Bank::Mask, {mask}, 2);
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
  KIRSCH_CHECK(!a.has_narrow_lanes());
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
    return convert(fold(bitwise, convert(x, signed_type_of(std::min(x.lane_bytes, 4)))), DType::Bool);
  }
  Vector rest = x;
  while (rest.lanes > 1) rest = compute(combine, low_half(rest), high_half(rest));
  return x.with(rest.operand.as(x.register_bytes()));
}

Vector broadcast_general(const Vector& shape, Operand number) {
  const Operand low = shape.builder->vector(Opcode::ToVector, 16, {number});
  return shape.apply(shape.pick(broadcast_opcodes), {low});
}

Vector reverse_lanes(const Vector& x) {
  if (x.has_narrow_lanes()) {
    const int last = std::min(x.lanes * x.lane_bytes, 16) - 1;
    const Vector parts =
        shuffle_bytes(x, [&](int byte) { return (last - (byte % 16)) ^ (x.lane_bytes - 1); });
    if (x.register_bytes() == 16) return parts;
    return x.register_bytes() == 32
               ? x.apply(Opcode::vpermpd, {parts.operand}, 0b01'00'11'10)
               : x.apply(Opcode::vshuff32x4, {parts.operand, parts.operand}, 0b00'01'10'11);
  }
  if (x.register_bytes() > 16) return permute_lanes(x, [&](int lane) { return x.lanes - 1 - lane; });
  const int order = x.lane_bytes == 8 ? 0b01'00'11'10 : (x.lanes == 4 ? 0b00'01'10'11 : 0b11'10'00'01);
  return x.apply(Opcode::vpermilps, {x.operand}, order);
}

Vector permute_lanes(const Vector& x, const std::function<int(int lane)>& source_of) {
  return x.apply(Opcode::vpermps, {word_indices(x, source_of), x.operand});
}

Vector shuffle_bytes(const Vector& x, const std::function<int(int byte)>& source_of) {
  const Vector indices = x.in_pieces_of(1).tabulate([&](int byte) { return std::max(source_of(byte), -1); });
  return x.apply(Opcode::vpshufb, {x.operand, indices.operand});
}

// Each step keeps the lanes that are in place, and takes those of one more vector.
Vector gather_lanes(std::span<const Vector> sources, const std::function<LaneSource(int lane)>& source_of) {
  const int lanes = sources[0].register_bytes() / sources[0].lane_bytes;
  std::optional<Vector> result;
  bool is_in_place = false;
  for (int number = 0; std::cmp_less(number, sources.size()); ++number) {
    const auto is_taken = [&](int lane) { return source_of(lane).vector == number; };
    if (std::ranges::none_of(std::views::iota(0, lanes), is_taken)) continue;
    if (!result) {
      result = sources[number];
      continue;
    }
    const Operand indices = word_indices(*result, [&](int lane) {
      return is_taken(lane) ? lanes + source_of(lane).lane : (is_in_place ? lane : source_of(lane).lane);
    });
    result = result->apply(Opcode::PermuteTwo, {indices, sources[number].operand, result->operand});
    is_in_place = true;
  }
  KIRSCH_CHECK(is_in_place);
  return *result;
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
