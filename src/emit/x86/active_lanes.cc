#include "emit/x86/active_lanes.h"

#include "emit/x86/logic.h"
#include "emit/x86/scalar.h"
#include "emit/x86/shuffle.h"

namespace kirsch::core::x86 {
namespace {

Vector mask_below(const ir::Scalar& end, const Vector& shape) {
  Builder& builder = *shape.builder;
  const Operand count = clamp_to_lanes(shape, end);
  if (builder.is_avx512()) {
    const Operand bits = builder.general(Opcode::KeepLowBits, {builder.integer(-1), count});
    return shape.shaped(DType::Bool).apply(Opcode::ToMask, {bits});
  }
  // The mask must be false past the last lane too.
  Vector integers = shape.as_signed();
  integers.lanes = integers.register_bytes() / integers.lane_bytes;
  const Vector mask =
      compare(Op::Less, integers.tabulate([](int lane) { return lane; }), broadcast_general(integers, count));
  return shape.shaped(DType::Bool).with(mask.operand);
}

}  // namespace

Operand clamp_to_lanes(const Vector& shape, const ir::Scalar& end) {
  Builder& builder = *shape.builder;
  const Operand at_most =
      builder.general(Opcode::Minimum, {value_of(builder, end), builder.integer(shape.lanes)});
  return builder.general(Opcode::Maximum, {at_most, builder.integer(0)});
}

Vector LaneMasks::mask_of(const ir::Lanes& lanes, const Vector& shape) {
  if (lanes.end.reg.id < 0) {
    return shape.shaped(DType::Bool).tabulate([&](int lane) {
      return lane >= lanes.first && lane < lanes.end.constant ? ~u64{0} : 0;
    });
  }
  if (lanes.start != ir::Scalar{})
    return and_not(mask_of({0, lanes.end}, shape), mask_below(lanes.start, shape));
  for (const auto& [end, mask] : computed_) {
    const bool is_as_wide = shape.is_avx512() || mask.lane_bytes == shape.lane_bytes;
    if (end == lanes.end && mask.lanes == shape.lanes && is_as_wide) return mask;
  }
  // An old mask is cheaper to compute again than to keep.
  constexpr std::size_t most_kept = 8;
  if (computed_.size() == most_kept) computed_.erase(computed_.begin());
  computed_.push_back({lanes.end, mask_below(lanes.end, shape)});
  return computed_.back().mask;
}

void LaneMasks::forget(ir::Reg reg) {
  std::erase_if(computed_, [reg](const Computed& entry) { return entry.end.reg == reg; });
}

void for_each_active_lane(Builder& builder, const ir::Lanes& lanes, std::pair<int, int> first_and_count,
                          const std::function<void(int lane)>& emit_lane) {
  const auto [first, count] = first_and_count;
  if (lanes.end.reg.id < 0) {
    const i64 end = std::min<i64>(lanes.end.constant, first + count);
    for (int lane = std::max(first, lanes.first); lane < end; ++lane) emit_lane(lane);
    return;
  }
  const Operand end = value_of(builder, lanes.end);
  const Operand start = lanes.start == ir::Scalar{} ? Operand{} : value_of(builder, lanes.start);
  for (int lane = first; lane < first + count; ++lane) {
    builder.emit(Opcode::Compare, {}, {end}, lane);
    builder.emit(Opcode::If, {}, {}, static_cast<i64>(Condition::Greater));
    if (start.is_value()) {
      builder.emit(Opcode::Compare, {}, {start}, lane + 1);
      builder.emit(Opcode::If, {}, {}, static_cast<i64>(Condition::Less));
    }
    emit_lane(lane);
    if (start.is_value()) builder.emit(Opcode::EndIf);
    builder.emit(Opcode::EndIf);
  }
}

}  // namespace kirsch::core::x86
