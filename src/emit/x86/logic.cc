#include "emit/x86/logic.h"

#include "emit/x86/abi.h"

namespace kirsch::core::x86 {
namespace {

// The predicates of vcmpps.
enum FloatPredicate : std::uint8_t {
  EqualOrdered = 0x00,
  Unordered = 0x03,
  UnequalOrUnordered = 0x04,
  Ordered = 0x07,
  LessOrdered = 0x11,
  LessEqualOrdered = 0x12,
  GreaterEqualOrdered = 0x1d,
  GreaterOrdered = 0x1e,
};

struct BitwiseOpcodes {
  Opcode for_masks;
  Opcode for_long_masks;
  Opcode for_4_bytes;
  Opcode for_8_bytes;
};

Vector combine_bits(BitwiseOpcodes opcodes, const Vector& a, const Vector& b) {
  if (a.is_in_mask_register())
    return a.apply(a.mask_bytes() == 2 ? opcodes.for_masks : opcodes.for_long_masks, {a.operand, b.operand});
  if (a.type == DType::Bool && a.splatted_bits() && a.lane_bytes != b.lane_bytes) {
    return combine_bits(opcodes, resize_mask(a, b.lane_bytes), b);
  }
  const Operand other = a.type == DType::Bool ? resize_mask(b, a.lane_bytes).operand : b.operand;
  return a.apply(a.lane_bytes == 8 ? opcodes.for_8_bytes : opcodes.for_4_bytes, {a.operand, other});
}

Vector compare_floats(FloatPredicate predicate, const Vector& a, const Vector& b) {
  const Opcode opcode = a.is_avx512() ? a.pick(Opcode::CompareSingles, Opcode::CompareDoubles)
                                      : a.pick(Opcode::vcmpps, Opcode::vcmppd);
  return a.shaped(DType::Bool).apply(opcode, {a.operand, b.operand}, predicate);
}

// A constant goes second, where it can be in memory.
Vector compare_floats(Op op, const Vector& a, const Vector& b) {
  constexpr std::array forward = {EqualOrdered, UnequalOrUnordered, LessOrdered, LessEqualOrdered};
  constexpr std::array swapped = {EqualOrdered, UnequalOrUnordered, GreaterOrdered, GreaterEqualOrdered};
  const int which = static_cast<int>(op) - static_cast<int>(Op::Equal);
  return a.splatted_bits() ? compare_floats(swapped[which], b, a) : compare_floats(forward[which], a, b);
}

Vector compare_integers_avx512(Op op, const Vector& a, const Vector& b) {
  constexpr std::array predicates = {0, 4, 1, 2};
  const Opcode opcode = is_signed_integer(a.type)
                            ? a.pick({Opcode::vpcmpb, Opcode::vpcmpw, Opcode::vpcmpd, Opcode::vpcmpq})
                            : a.pick({Opcode::vpcmpub, Opcode::vpcmpuw, Opcode::vpcmpud, Opcode::vpcmpuq});
  return a.shaped(DType::Bool)
      .apply(opcode, {a.operand, b.operand}, predicates[static_cast<int>(op) - static_cast<int>(Op::Equal)]);
}

Vector compare_integers_avx2(Op op, const Vector& a, const Vector& b) {
  const Vector shape = a.shaped(DType::Bool);
  if (op == Op::Equal)
    return shape.apply(a.pick({Opcode::vpcmpeqb, Opcode::vpcmpeqw, Opcode::vpcmpeqd, Opcode::vpcmpeqq}),
                       {a.operand, b.operand});
  if (op == Op::NotEqual) return ~compare_integers_avx2(Op::Equal, a, b);
  if (op == Op::LessEqual && a.type == unsigned_type_of(a.lane_bytes) && a.lane_bytes < 8) {
    const Opcode minimum = a.pick({Opcode::vpminub, Opcode::vpminuw, Opcode::vpminud});
    return compare_integers_avx2(Op::Equal, a.apply(minimum, {a.operand, b.operand}), a);
  }
  if (op == Op::LessEqual) return ~compare_integers_avx2(Op::Less, b, a);
  const auto ordered_as_signed = [](const Vector& x) {
    if (x.type != unsigned_type_of(x.lane_bytes)) return x.operand;
    const u64 sign = u64{1} << ((8 * x.lane_bytes) - 1);
    const std::optional<u64> bits = x.splatted_bits();
    return (bits ? x.splat_bits(*bits ^ sign) : x ^ x.splat_bits(sign)).operand;
  };
  return shape.apply(a.pick({Opcode::vpcmpgtb, Opcode::vpcmpgtw, Opcode::vpcmpgtd, Opcode::vpcmpgtq}),
                     {ordered_as_signed(b), ordered_as_signed(a)});
}

Vector compare_bools(Op op, const Vector& a, const Vector& b) {
  if (op == Op::Equal) return ~(a ^ b);
  if (op == Op::NotEqual) return a ^ b;
  return op == Op::Less ? and_not(b, a) : ~and_not(a, b);
}

}  // namespace

Vector operator&(const Vector& a, const Vector& b) {
  return combine_bits({Opcode::kandw, Opcode::kandq, Opcode::vandps, Opcode::vandpd}, a, b);
}

Vector operator|(const Vector& a, const Vector& b) {
  return combine_bits({Opcode::korw, Opcode::korq, Opcode::vorps, Opcode::vorpd}, a, b);
}

Vector operator^(const Vector& a, const Vector& b) {
  return combine_bits({Opcode::kxorw, Opcode::kxorq, Opcode::vxorps, Opcode::vxorpd}, a, b);
}

Vector operator~(const Vector& a) {
  if (a.is_in_mask_register()) return a.apply(Opcode::NotMask, {a.operand});
  const bool is_zero_extended = a.type == DType::U8 || a.type == DType::U16;
  return a ^ a.splat_bits(low_bits(is_zero_extended ? 8 * bytes_of(a.type) : 64));
}

Vector and_not(const Vector& a, const Vector& b) {
  return combine_bits({Opcode::kandnw, Opcode::kandnq, Opcode::vandnps, Opcode::vandnps}, b, a);
}

Vector compare(Op op, const Vector& a, const Vector& b) {
  if (a.type == DType::Bool) return compare_bools(op, a, b);
  if (is_float(a.type)) return compare_floats(op, a, b);
  return a.is_avx512() ? compare_integers_avx512(op, a, b) : compare_integers_avx2(op, a, b);
}

Vector is_nan(const Vector& x) { return compare_floats(Unordered, x, x); }
Vector is_not_nan(const Vector& x) { return compare_floats(Ordered, x, x); }

Vector resize_mask(const Vector& mask, int lane_bytes) {
  if (mask.is_avx512() || mask.lane_bytes == lane_bytes) return mask;
  const Vector shape = {mask.builder, {}, DType::Bool, mask.lanes, lane_bytes};
  if (const std::optional<u64> bits = mask.splatted_bits()) return shape.splat(*bits == 0 ? 0 : 1);
  return lane_bytes == 8 ? shape.apply(Opcode::vpmovsxdq, {mask.operand}) : narrow_lanes(mask, DType::Bool);
}

Vector select(const Vector& mask, const Vector& if_true, const Vector& if_false) {
  if (if_true.type == DType::Bool) return (mask & if_true) | and_not(if_false, mask);
  if (if_false.splatted_bits() == 0) return zero_unless(mask, if_true);
  if (mask.is_avx512()) {
    const Opcode opcode =
        if_true.pick({Opcode::vpblendmb, Opcode::vpblendmw, Opcode::vblendmps, Opcode::vblendmpd});
    const Vector result = if_true.apply(opcode, {if_false.operand, if_true.operand});
    mask.builder->last().mask = mask.operand;
    return result;
  }
  const Operand signs = resize_mask(mask, if_true.lane_bytes).operand;
  if (if_true.splatted_bits() == 0) return if_true.apply(Opcode::vandnps, {signs, if_false.operand});
  return if_true.apply(Opcode::BlendBySign, {if_false.operand, if_true.operand, signs}, if_true.lane_bytes);
}

Vector blend(const std::function<bool(int lane)>& is_true, const Vector& if_true, const Vector& if_false) {
  if (if_true.is_avx512() || if_true.has_narrow_lanes() || if_true.type == DType::Bool) {
    const Vector mask =
        if_true.shaped(DType::Bool).tabulate([&](int lane) { return is_true(lane) ? ~u64{0} : 0; });
    return select(mask, if_true, if_false);
  }
  const int words = if_true.lane_bytes / 4;
  i64 chosen = 0;
  for (int word = 0; word < if_true.lanes * words; ++word) chosen |= is_true(word / words) ? 1 << word : 0;
  return if_true.apply(Opcode::vblendps, {if_false.operand, if_true.operand}, chosen);
}

Vector zero_unless(const Vector& mask, const Vector& x) {
  if (x.type == DType::Bool) return x & mask;
  if (!mask.is_avx512()) return x & resize_mask(mask, x.lane_bytes);
  const Vector result = x.apply(x.pick(maskable_moves), {x.operand});
  x.builder->last().mask = mask.operand;
  return result;
}

void if_any(const Vector& mask, const std::function<void()>& body) {
  Builder& builder = *mask.builder;
  KIRSCH_CHECK(!mask.has_narrow_lanes());
  const bool fills_register = mask.is_avx512() ? mask.lanes == 16 : mask.lanes * mask.lane_bytes >= 16;
  const Vector within = fills_register ? mask : mask.tabulate([](int) { return ~u64{0}; });
  builder.emit(mask.is_avx512() ? Opcode::TestMasks : Opcode::TestSigns, {}, {mask.operand, within.operand});
  builder.emit(Opcode::IfRarely, {}, {}, static_cast<i64>(Condition::NotZero));
  body();
  builder.emit(Opcode::EndIf);
}

namespace {

void pass_to_lane_call(Builder& builder, Operand source, std::size_t offset) {
  builder.store(source, builder.in_frame(offset, source.bytes));
}

void call_lanes(u64 description, const Vector& mask, const Vector& a) {
  Builder& builder = *mask.builder;
  pass_to_lane_call(builder, a.operand, offsetof(LaneCall, a));
  pass_to_lane_call(builder, zero_unless(mask, a.splat_bits(~u64{0})).operand, offsetof(LaneCall, flags));
  pass_to_lane_call(builder, builder.state(), offsetof(LaneCall, state));
  pass_to_lane_call(builder, builder.integer(static_cast<i64>(description)), offsetof(LaneCall, description));
  builder.emit(Opcode::CallLanes);
}

}  // namespace

void report_lanes(int check, const Vector& mask, const Vector& culprit) {
  if_any(mask, [&] {
    call_lanes(LaneCall::describe(Op::Require, culprit.type, culprit.lanes, check), mask, culprit);
  });
}

Vector call_for_lanes(Op op, const Vector& mask, std::array<Vector, 2> arguments, const Vector& otherwise) {
  Builder& builder = *mask.builder;
  const Vector result = otherwise.apply(Opcode::Move, {otherwise.operand});
  if_any(mask, [&] {
    pass_to_lane_call(builder, arguments[1].operand, offsetof(LaneCall, b));
    pass_to_lane_call(builder, result.operand, offsetof(LaneCall, result));
    call_lanes(LaneCall::describe(op, result.type, result.lanes), mask, arguments[0]);
    builder.emit(Opcode::Move, result.operand, {memory_operand(result.operand.bytes)}).memory =
        builder.in_frame(offsetof(LaneCall, result), result.operand.bytes);
  });
  return result;
}

}  // namespace kirsch::core::x86
