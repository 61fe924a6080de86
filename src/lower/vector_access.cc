#include "lower/vector_access.h"

#include "lower/padded_reads.h"

namespace kirsch::core {
namespace {

using ScalarKind = FunctionBuilder::Kind;

ir::Address address_at(FunctionBuilder& builder, Cursor cursor, Size bytes = 0) {
  const ir::Scalar address = builder.value_of(Cursor(cursor.reg, cursor.offset + bytes));
  return {address.reg, address.constant};
}

ir::Scalar is_active(FunctionBuilder& builder, const ir::Lanes& lanes, i64 lane) {
  if (lane < lanes.first) return {};
  const ir::Scalar is_before_end = builder.arithmetic(ScalarKind::Less, {{}, lane}, lanes.end);
  return builder.arithmetic(ScalarKind::And, is_before_end,
                            builder.arithmetic(ScalarKind::Less, lanes.start, lane + 1));
}

void clear(FunctionBuilder& builder, ir::Vec vector) {
  const ir::VectorInfo info = builder.info(vector);
  builder.emit(ir::Compute{vector, Op::Convert, {builder.constant(0, info.type, info.lanes)}});
}

// The IR's strides are fixed, so lanes that are a run-time distance apart are moved one by one.
void load_lanes(FunctionBuilder& builder, ir::Vec result, Cursor cursor, Size stride_bytes,
                const ir::Lanes& lanes) {
  if (stride_bytes.is_fixed())
    return builder.emit(ir::Load{result, address_at(builder, cursor), stride_bytes.fixed(), lanes});
  const ir::VectorInfo info = builder.info(result);
  clear(builder, result);
  for (int lane = 0; lane < info.lanes; ++lane) {
    builder.when(is_active(builder, lanes, lane), [&] {
      const ir::Vec element = builder.new_vector(info.type, info.lanes);
      builder.emit(ir::BroadcastLoad{element, address_at(builder, cursor, stride_bytes * lane)});
      builder.emit(ir::Blend{result, element, result, {lane, {{}, lane + 1}}});
    });
  }
}

void store_lanes(FunctionBuilder& builder, ir::Vec value, Cursor cursor, Size stride_bytes,
                 const ir::Lanes& lanes) {
  const ir::VectorInfo info = builder.info(value);
  const i64 bytes = bytes_of(info.type);
  for (int lane = 0; lane < info.lanes; ++lane) {
    builder.when(is_active(builder, lanes, lane), [&] {
      builder.emit(ir::Store{
          value, address_at(builder, cursor, (stride_bytes - bytes) * lane), bytes, {lane, {{}, lane + 1}}});
    });
  }
}

// The first `wanted` columns of a square of vectors. Rows that are missing may hold anything.
std::vector<ir::Vec> transpose_square(FunctionBuilder& builder, std::vector<ir::Vec> rows, i64 wanted) {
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
      builder.emit(
          ir::Zip{next[row], a, b.id < 0 ? a : b, group, is_odd ? ir::Zip::Half::Odd : ir::Zip::Half::Even});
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

ir::Vec load_at(FunctionBuilder& builder, const VectorRow& row, int operand, int vector, Cursor cursor) {
  return read_padded(builder, row, operand, vector, [&](ir::Vec result, const ir::Lanes& lanes) {
    if (row.lanes_index() < 0) {
      builder.emit(ir::ScalarLoad{result, address_at(builder, cursor)});
    } else if (!row.varies(operand)) {
      builder.emit(ir::BroadcastLoad{result, address_at(builder, cursor)});
    } else {
      load_lanes(builder, result, cursor, row.lane_stride(operand) * bytes_of(row.spec.operand(operand).type),
                 lanes);
    }
  });
}

ir::Lanes VectorRow::active_lanes(int vector) const {
  if (lanes_index() < 0) return {0, {{}, 1}};
  const i64 start = i64{vector} * spec.lanes;
  if (spec.varies(spec.lanes_index) && vector + 1 == vector_count())
    return {0, {length.reg, length.constant - start}};
  return {0, {{}, std::min<i64>(spec.lanes, spec.sizes[spec.lanes_index] - start)}};
}

Cursor VectorRow::cursor_of(int operand, int vector) const {
  Cursor cursor = cursors[operand];
  if (varies(operand))
    cursor.offset +=
        step_along(spec, operand, lanes_index(), i64{vector} * lanes()) * cursor_unit(spec.operand(operand));
  return cursor;
}

TileReader::Key TileReader::key_of(const VectorRow& row, int vector, Size offset,
                                   const ir::Lanes& inside) const {
  Key key{.offset = {offset}, .lanes_index = row.lanes_index(), .lanes = row.lanes()};
  if (row.varies(operand_)) {
    const auto number = [](ir::Scalar end) { return end.reg.id < 0 ? end.constant : -1; };
    key.first = inside.first;
    key.end = number(inside.end);
    key.active = number(row.active_lanes(vector).end);
    if (key.active < 0) key.guards.push_back(row.active_lanes(vector).end.constant);
  }
  for (const int guard : guards_of(row.spec, operand_))
    key.guards.push_back(row.cursor_of(guard, vector).offset.constant());
  return key;
}

ir::Vec TileReader::read(const VectorRow& row, int vector) {
  const Cursor cursor = row.cursor_of(operand_, vector);
  const std::optional<ir::Lanes> inside = inside_lanes(row, operand_, vector);
  if (!inside) return load_at(builder_, row, operand_, vector, cursor);
  const Key key = key_of(row, vector, cursor.offset, *inside);
  if (const auto found = loaded_.find(key); found != loaded_.end()) return found->second;
  const AccessPlan plan = plan_access(tile_, operand_, row.shape());
  builder_.at_depth(depth_, [&] {
    if (plan.kind == AccessPlan::Kind::Transposed) return load_transposed(row, vector, plan.across);
    loaded_[key] = load_at(builder_, row, operand_, vector, cursor);
  });
  return loaded_.at(key);
}

void TileReader::load_transposed(const VectorRow& row, int vector, int index) {
  const DType type = row.spec.operand(operand_).type;
  const i64 element_bytes = bytes_of(type);
  const SquarePlace place = square_place(row, tile_, origin_, index);
  Cursor corner = row.cursor_of(operand_, vector);
  corner.offset -= place.row * element_bytes;
  const ir::Lanes lanes = row.active_lanes(vector);
  std::vector<ir::Vec> rows;
  for (i64 lane = 0; lane < row.most_lanes(vector); ++lane) {
    const ir::Vec loaded = rows.emplace_back(builder_.new_vector(type, row.lanes()));
    const Size offset = row.lane_stride(operand_) * (lane * element_bytes);
    builder_.branch(
        is_active(builder_, lanes, lane),
        [&] {
          builder_.emit(
              ir::Load{loaded, address_at(builder_, corner, offset), element_bytes, {0, {{}, place.rows}}});
        },
        [&] { clear(builder_, loaded); });
  }
  const std::vector<ir::Vec> columns = transpose_square(builder_, std::move(rows), place.rows);
  for (i64 column = 0; column < place.rows; ++column)
    loaded_[key_of(row, vector, corner.offset + (column * element_bytes), lanes)] = columns[column];
}

ir::Vec read_gathered(FunctionBuilder& builder, const VectorRow& row, int operand, int vector,
                      ir::Vec offsets) {
  const Cursor cursor = row.cursor_of(operand, vector);
  if (!inside_lanes(row, operand, vector)) return load_at(builder, row, operand, vector, cursor);
  if (row.varies(operand)) {
    const Size stride = row.lane_stride(operand);
    ir::Vec ramp = builder.new_vector(DType::I64, row.lanes());
    builder.emit(ir::Ramp{ramp, {}, stride.is_fixed() ? stride.fixed() : 1});
    if (!stride.is_fixed())
      ramp = builder.compute(Op::Multiply, {ramp, builder.broadcast(stride, row.lanes())});
    offsets = builder.compute(Op::Add, {offsets, ramp});
  }
  return read_padded(builder, row, operand, vector, [&](ir::Vec result, const ir::Lanes& lanes) {
    builder.emit(ir::Gather{result, address_at(builder, cursor), offsets, lanes});
  });
}

void TileWriter::write(const VectorRow& row, int vector, ir::Vec value) {
  const i64 element_bytes = bytes_of(row.spec.operand(operand_).type);
  const Cursor cursor = row.cursor_of(operand_, vector);
  if (!row.varies(operand_)) return builder_.emit(ir::ScalarStore{value, address_at(builder_, cursor)});
  const Size stride_bytes = row.lane_stride(operand_) * element_bytes;
  const ir::Lanes lanes = row.active_lanes(vector);
  const AccessPlan plan = plan_access(tile_, operand_, row.shape(), stores_);
  if (plan.kind == AccessPlan::Kind::Interleaved && row.is_whole(vector)) {
    const i64 channel = row.position[plan.across] - origin_[plan.across];
    const Cursor first(cursor.reg, cursor.offset - (channel * element_bytes));
    std::vector<ir::Vec>& channels = channels_[{first.offset}];
    channels.resize(plan.ways);
    channels[channel] = value;
    if (std::ranges::count(channels, ir::Vec{}) == 0)
      builder_.emit(ir::StoreInterleaved{channels, address_at(builder_, first)});
    return;
  }
  if (plan.kind == AccessPlan::Kind::Transposed) {
    const SquarePlace place = square_place(row, tile_, origin_, plan.across);
    Square& square = squares_[{cursor.offset - (place.row * element_bytes)}];
    square = {std::move(square.rows), cursor.reg, stride_bytes, lanes, row.most_lanes(vector)};
    square.rows.resize(place.rows);
    square.rows[place.row] = value;
    return;
  }
  if (!stride_bytes.is_fixed()) return store_lanes(builder_, value, cursor, stride_bytes, lanes);
  builder_.emit(ir::Store{value, address_at(builder_, cursor), stride_bytes.fixed(), lanes,
                          plan.is_streaming && row.is_whole(vector)});
}

void TileWriter::flush() {
  const i64 element_bytes = bytes_of(tile_.operand(operand_).type);
  for (auto& entry : squares_) {
    Square& square = entry.second;
    const Cursor corner(square.base, entry.first.offset);
    const ir::Lanes lanes{0, {{}, std::ssize(square.rows)}};
    const std::vector<ir::Vec> columns =
        transpose_square(builder_, std::move(square.rows), square.most_lanes);
    for (i64 lane = 0; lane < square.most_lanes; ++lane) {
      builder_.when(is_active(builder_, square.lanes, lane), [&] {
        builder_.emit(ir::Store{columns[lane], address_at(builder_, corner, square.stride_bytes * lane),
                                element_bytes, lanes});
      });
    }
  }
  squares_.clear();
}

}  // namespace kirsch::core
