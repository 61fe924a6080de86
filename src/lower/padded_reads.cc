#include "lower/padded_reads.h"

namespace kirsch::core {
namespace {

class PaddedRead {
 public:
  PaddedRead(FunctionBuilder& builder, const VectorRow& row, int operand, int vector, const LaneLoader& load)
      : builder_(builder),
        row_(row),
        operand_(operand),
        vector_(vector),
        load_(load),
        info_(row.spec.operand(operand)) {}

  ir::Vec read() {
    const std::optional<ir::Lanes> inside = inside_lanes(row_, operand_, vector_);
    if (!inside) return fill();
    const ir::Vec result = builder_.new_vector(info_.type, row_.lanes());
    ir::Scalar is_row_inside{{}, 1};
    SmallVector<int, 4> along_lanes;
    for (const int guard : guards_of(row_.spec, operand_)) {
      // An index of one position may be in a guard alone.
      if (!row_.varies(operand_) || row_.lane_stride(guard) == 0) {
        is_row_inside = builder_.arithmetic(Kind::And, is_row_inside, is_inside(guard, 0));
      } else {
        along_lanes.push_back(guard);
      }
    }
    builder_.branch(
        is_row_inside, [&] { load_between(along_lanes, result, *inside); },
        [&] { builder_.emit(ir::Compute{result, Op::Convert, {fill()}}); });
    return result;
  }

 private:
  using Kind = FunctionBuilder::Kind;

  ir::Vec fill() { return builder_.constant(info_.fill.value_or(0), info_.type, row_.lanes()); }
  ir::Scalar margin_of(int guard) { return builder_.value_of(row_.cursor_of(guard, vector_)); }
  ir::Scalar is_inside(int guard, i64 lane) {
    return builder_.arithmetic(Kind::Less, {{}, -1 - (lane * row_.lane_stride(guard).fixed())},
                               margin_of(guard));
  }

  void load_with_fill(ir::Vec result, const ir::Lanes& lanes) {
    if (info_.fill.value_or(0) == 0 || lanes == row_.active_lanes(vector_)) return load_(result, lanes);
    const ir::Vec loaded = builder_.new_vector(info_.type, row_.lanes());
    load_(loaded, lanes);
    builder_.emit(ir::Blend{result, loaded, fill(), lanes});
  }

  // Most vectors are far from the borders, and need no mask.
  void load_between(std::span<const int> guards, ir::Vec result, const ir::Lanes& inside) {
    ir::Scalar is_all_inside{{}, 1};
    for (const int guard : guards) {
      const i64 worst_lane = row_.lane_stride(guard).fixed() > 0 ? 0 : row_.most_lanes(vector_) - 1;
      is_all_inside = builder_.arithmetic(Kind::And, is_all_inside, is_inside(guard, worst_lane));
    }
    builder_.branch(
        is_all_inside, [&] { load_with_fill(result, inside); },
        [&] { load_with_fill(result, lanes_between(guards, inside)); });
  }

  ir::Lanes lanes_between(std::span<const int> guards, const ir::Lanes& inside) {
    const auto negated = [&](ir::Scalar value) { return builder_.arithmetic(Kind::Multiply, value, -1); };
    ir::Scalar minus_start{{}, -inside.first};
    ir::Scalar end = inside.end;
    for (const int guard : guards) {
      const i64 step = row_.lane_stride(guard).fixed();
      // The lanes before the margin changes its sign, or 0.
      const ir::Scalar shortfall =
          step > 0 ? margin_of(guard) : builder_.arithmetic(Kind::Subtract, {{}, -1}, margin_of(guard));
      const ir::Scalar distance = negated(builder_.arithmetic(Kind::Minimum, shortfall, 0));
      const ir::Scalar lanes = builder_.arithmetic(
          Kind::Divide, builder_.arithmetic(Kind::Add, distance, std::abs(step) - 1), std::abs(step));
      if (step > 0) {
        minus_start = builder_.arithmetic(Kind::Minimum, minus_start,
                                          negated(builder_.arithmetic(Kind::Minimum, lanes, row_.lanes())));
      } else {
        end = builder_.arithmetic(Kind::Minimum, end, lanes);
      }
    }
    return {0, {builder_.in_register(end)}, negated(minus_start)};
  }

  FunctionBuilder& builder_;
  const VectorRow& row_;
  int operand_;
  int vector_;
  const LaneLoader& load_;
  const Operand& info_;
};

}  // namespace

std::optional<ir::Lanes> inside_lanes(const VectorRow& row, int operand, int vector) {
  const Operand& info = row.spec.operand(operand);
  if (row.spec.placements[operand].is_outside) return std::nullopt;
  ir::Lanes lanes = row.active_lanes(vector);
  if (!row.varies(operand) || row.spec.varies(row.lanes_index()) || !overhangs(row.spec, operand))
    return lanes;
  const i64 start = i64{vector} * row.lanes();
  i64 first = 0;
  for (std::size_t d = 0; d < info.accesses.size(); ++d) {
    const i64 coefficient = info.accesses[d].coefficient_of(row.lanes_index());
    if (coefficient == 0) continue;
    const Overhang overhang = row.spec.overhang_of(operand, d);
    const i64 before = coefficient < 0 ? overhang.after : overhang.before;
    const i64 after = coefficient < 0 ? overhang.before : overhang.after;
    first = std::max(first, ceil_div(before, std::abs(coefficient)) - start);
    lanes.end.constant = std::min(lanes.end.constant, row.spec.sizes[row.lanes_index()] -
                                                          ceil_div(after, std::abs(coefficient)) - start);
  }
  if (first >= lanes.end.constant) return std::nullopt;
  lanes.first = static_cast<int>(first);
  return lanes;
}

ir::Vec read_padded(FunctionBuilder& builder, const VectorRow& row, int operand, int vector,
                    const LaneLoader& load) {
  return PaddedRead(builder, row, operand, vector, load).read();
}

}  // namespace kirsch::core
