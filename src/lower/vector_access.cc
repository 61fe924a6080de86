#include "lower/vector_access.h"

namespace kirsch::core {
namespace {

i64 lane_stride(const VectorRow& row, int operand) {
  return row.varies(operand) ? offset_along(row.spec, operand, row.lanes_index(), 1) : 0;
}

Cursor cursor_of(const VectorRow& row, int operand, int vector) {
  Cursor cursor = row.cursors[operand];
  if (row.varies(operand)) {
    cursor.constant += offset_along(row.spec, operand, row.lanes_index(), i64{vector} * row.lanes()) *
                       cursor_unit(row.spec.operand(operand));
  }
  return cursor;
}

// The active lanes that are not padding, if any is.
std::optional<ir::Lanes> inside_lanes(const VectorRow& row, int operand, int vector) {
  const Operand& info = row.spec.operand(operand);
  if (row.spec.placements[operand].is_outside) return std::nullopt;
  ir::Lanes lanes = row.active_lanes(vector);
  if (!row.varies(operand) || !overhangs(row.spec, operand)) return lanes;
  const i64 start = i64{vector} * row.lanes();
  i64 first = 0;
  for (std::size_t d = 0; d < info.accesses.size(); ++d) {
    const i64 coefficient = info.accesses[d].coefficient_of(row.lanes_index());
    if (coefficient == 0) continue;
    auto [before, after] = row.spec.overhang_of(operand, d);
    if (coefficient < 0) std::swap(before, after);
    first = std::max(first, ceil_div(before, std::abs(coefficient)) - start);
    lanes.end.constant = std::min(lanes.end.constant, row.spec.sizes[row.lanes_index()] -
                                                          ceil_div(after, std::abs(coefficient)) - start);
  }
  if (first >= lanes.end.constant) return std::nullopt;
  lanes.first = static_cast<int>(first);
  return lanes;
}

ir::Vec fill_of(FunctionBuilder& builder, const VectorRow& row, int operand) {
  const Operand& info = row.spec.operand(operand);
  return builder.constant(info.fill.value_or(0), info.type, row.lanes());
}

// Gives the lanes that are padding their value; they were loaded as zeros.
ir::Vec with_fill(FunctionBuilder& builder, int depth, const VectorRow& row, int operand, int vector,
                  ir::Vec value, ir::Lanes inside) {
  if (row.spec.operand(operand).fill.value_or(0) == 0 || inside == row.active_lanes(vector)) return value;
  const ir::Vec result = builder.new_vector(row.spec.operand(operand).type, row.lanes());
  builder.emit_at(depth, ir::Blend{result, value, fill_of(builder, row, operand), inside});
  return result;
}

ir::Vec load_at(FunctionBuilder& builder, int depth, const VectorRow& row, int operand, int vector,
                Cursor cursor, ir::Lanes inside) {
  const DType type = row.spec.operand(operand).type;
  const ir::Vec result = builder.new_vector(type, row.lanes());
  const ir::Address address{cursor.reg, cursor.constant};
  if (row.lanes_index() < 0) {
    builder.emit_at(depth, ir::ScalarLoad{result, address});
  } else if (!row.varies(operand)) {
    builder.emit_at(depth, ir::BroadcastLoad{result, address});
  } else {
    builder.emit_at(depth, ir::Load{result, address, lane_stride(row, operand) * bytes_of(type), inside});
  }
  return with_fill(builder, depth, row, operand, vector, result, inside);
}

// The first `wanted` columns of a square of vectors. Rows that are missing may hold anything.
std::vector<ir::Vec> transpose_square(FunctionBuilder& builder, int depth, std::vector<ir::Vec> rows,
                                      i64 wanted) {
  const ir::VectorInfo info = builder.info(rows[0]);
  rows.resize(info.lanes);
  // Each step swaps one bit of the row's number with that bit of the lane's.
  for (int group = info.lanes / 2; group >= 1; group /= 2) {
    std::vector<ir::Vec> next(info.lanes);
    for (int row = 0; row < info.lanes; ++row) {
      const ir::Vec a = rows[row & ~group];
      const ir::Vec b = rows[row | group];
      if (a.id < 0 || (row & -group) >= wanted) continue;
      const bool is_odd = (row & group) != 0;
      next[row] = !is_odd && b.id < 0 ? a : builder.new_vector(info.type, info.lanes);
      if (next[row] == a) continue;
      builder.emit_at(depth, ir::Zip{next[row], a, b.id < 0 ? a : b, group,
                                     is_odd ? ir::Zip::Half::Odd : ir::Zip::Half::Even});
    }
    rows = std::move(next);
  }
  rows.resize(wanted);
  return rows;
}

// Where a row lies in the square that holds it, along the index that the tile is contiguous in.
struct SquarePlace {
  i64 row = 0;
  i64 rows = 0;
};
SquarePlace square_place(const VectorRow& row, const Spec& tile, const Sizes& origin, int index) {
  const i64 position = row.position[index] - origin[index];
  const i64 within = position % row.lanes();
  return {within, std::min<i64>(row.lanes(), tile.sizes[index] - (position - within))};
}

}  // namespace

ir::Lanes VectorRow::active_lanes(int vector) const {
  if (lanes_index() < 0) return {0, {{}, 1}};
  if (length.id >= 0) return {0, {length}};
  return {0, {{}, std::min<i64>(spec.lanes, spec.sizes[spec.lanes_index] - (i64{vector} * spec.lanes))}};
}

ir::Vec TileReader::read(const VectorRow& row, int vector) {
  const Operand& info = row.spec.operand(operand_);
  const Cursor cursor = cursor_of(row, operand_, vector);
  if (info.role == Role::Counter) {
    const ir::Vec result = builder_.new_vector(info.type, row.lanes());
    builder_.emit(ir::Ramp{result, cursor, lane_stride(row, operand_)});
    return result;
  }
  const std::optional<ir::Lanes> inside = inside_lanes(row, operand_, vector);
  if (!inside) return fill_of(builder_, row, operand_);
  Key key{.offset = cursor.constant, .lanes_index = row.lanes_index(), .lanes = row.lanes()};
  if (row.varies(operand_)) {
    key.first = inside->first;
    key.end = inside->end.constant;
    key.active = row.active_lanes(vector).end.constant;
  }
  if (const auto found = loaded_.find(key); found != loaded_.end()) return found->second;
  const AccessPlan plan = plan_access(tile_, operand_, row.shape());
  if (plan.kind != AccessPlan::Kind::Transposed)
    return loaded_[key] = load_at(builder_, depth_, row, operand_, vector, cursor, *inside);
  load_transposed(row, vector, plan.across);
  return loaded_.at(key);
}

void TileReader::load_transposed(const VectorRow& row, int vector, int index) {
  const DType type = row.spec.operand(operand_).type;
  const i64 element_bytes = bytes_of(type);
  const SquarePlace place = square_place(row, tile_, origin_, index);
  const Cursor cursor = cursor_of(row, operand_, vector);
  const i64 corner = cursor.constant - (place.row * element_bytes);
  const i64 lanes = row.active_lanes(vector).end.constant;
  std::vector<ir::Vec> rows;
  for (i64 lane = 0; lane < lanes; ++lane) {
    const ir::Address address{cursor.reg, corner + (lane * lane_stride(row, operand_) * element_bytes)};
    rows.push_back(builder_.new_vector(type, row.lanes()));
    builder_.emit_at(depth_, ir::Load{rows.back(), address, element_bytes, {0, {{}, place.rows}}});
  }
  const std::vector<ir::Vec> columns = transpose_square(builder_, depth_, std::move(rows), place.rows);
  for (i64 column = 0; column < place.rows; ++column) {
    loaded_[{corner + (column * element_bytes), row.lanes_index(), row.lanes(), 0, lanes, lanes}] =
        columns[column];
  }
}

ir::Vec read_gathered(FunctionBuilder& builder, const VectorRow& row, int operand, int vector,
                      ir::Vec offsets, bool offsets_vary) {
  using Kind = FunctionBuilder::Kind;
  const DType type = row.spec.operand(operand).type;
  const std::optional<ir::Lanes> inside = inside_lanes(row, operand, vector);
  if (!inside) return fill_of(builder, row, operand);
  const Cursor cursor = cursor_of(row, operand, vector);
  if (!offsets_vary) {
    const ir::Reg offset = builder.new_reg();
    builder.emit(ir::FirstLane{offset, offsets});
    const Cursor moved =
        builder.arithmetic(Kind::Add, cursor, builder.arithmetic(Kind::Multiply, {offset}, bytes_of(type)));
    return load_at(builder, builder.depth(), row, operand, vector, moved, *inside);
  }
  if (row.varies(operand)) {
    const ir::Vec ramp = builder.new_vector(DType::I64, row.lanes());
    builder.emit(ir::Ramp{ramp, {}, lane_stride(row, operand)});
    offsets = builder.compute(Op::Add, {offsets, ramp});
  }
  const ir::Vec result = builder.new_vector(type, row.lanes());
  builder.emit(ir::Gather{result, {cursor.reg, cursor.constant}, offsets, *inside});
  return with_fill(builder, builder.depth(), row, operand, vector, result, *inside);
}

void TileWriter::write(const VectorRow& row, int vector, ir::Vec value) {
  const i64 element_bytes = bytes_of(row.spec.operand(operand_).type);
  const Cursor cursor = cursor_of(row, operand_, vector);
  if (!row.varies(operand_)) return builder_.emit(ir::ScalarStore{value, {cursor.reg, cursor.constant}});
  const i64 stride_bytes = lane_stride(row, operand_) * element_bytes;
  const ir::Lanes lanes = row.active_lanes(vector);
  const AccessPlan plan = plan_access(tile_, operand_, row.shape(), stores_);
  if (plan.kind == AccessPlan::Kind::Transposed) {
    const SquarePlace place = square_place(row, tile_, origin_, plan.across);
    Square& square = squares_[cursor.constant - (place.row * element_bytes)];
    square = {std::move(square.rows), cursor.reg, stride_bytes, lanes.end.constant};
    square.rows.resize(place.rows);
    square.rows[place.row] = value;
    return;
  }
  builder_.emit(ir::Store{
      value, {cursor.reg, cursor.constant}, stride_bytes, lanes, plan.is_streaming && row.is_whole(vector)});
}

void TileWriter::flush() {
  const i64 element_bytes = bytes_of(tile_.operand(operand_).type);
  for (auto& [corner, square] : squares_) {
    const ir::Lanes lanes{0, {{}, std::ssize(square.rows)}};
    const std::vector<ir::Vec> columns =
        transpose_square(builder_, builder_.depth(), std::move(square.rows), square.lanes);
    for (i64 lane = 0; lane < square.lanes; ++lane) {
      builder_.emit(ir::Store{
          columns[lane], {square.base, corner + (lane * square.stride_bytes)}, element_bytes, lanes});
    }
  }
  squares_.clear();
}

}  // namespace kirsch::core
