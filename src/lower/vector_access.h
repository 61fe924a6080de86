#pragma once

#include "impl/access_plan.h"
#include "lower/function_builder.h"

// Loads and stores of operands' vectors.
namespace kirsch::core {

// What a cursor moves by for each element.
inline i64 cursor_unit(const Operand& operand) {
  return operand.role == Role::Counter ? 1 : bytes_of(operand.type);
}

// A row of vectors: a Spec whose size is 1 in every index of interest but the one with lanes.
struct VectorRow {
  const Spec& spec;
  std::span<const Cursor> cursors;
  const Sizes& position;  // Along each index, counting only the loops that were unrolled.
  ir::Scalar length =
      {};  // In a register, if it is known only at run time. Only the last vector is then masked.
  // Whether the row is one result of a reduction whose lanes have been combined.
  bool is_folded = false;
  // Whether it is for a subscript that all lanes share.
  bool is_address = false;

  [[nodiscard]] int lanes_index() const { return is_folded || is_address ? -1 : spec.lanes_index; }
  [[nodiscard]] int lanes() const {
    if (is_address) return 2;
    return spec.lanes_index < 0 ? 16 / spec.operation->lane_bytes : spec.lanes;
  }
  [[nodiscard]] VectorShape shape() const { return {lanes_index(), lanes()}; }
  [[nodiscard]] int vector_count() const {
    return lanes_index() < 0 ? 1 : static_cast<int>(ceil_div(spec.sizes[spec.lanes_index], spec.lanes));
  }
  [[nodiscard]] ir::Lanes active_lanes(int vector) const;
  // The most that can be active.
  [[nodiscard]] i64 most_lanes(int vector) const {
    return std::min<i64>(lanes(), spec.extent(lanes_index()).most() - (i64{vector} * lanes()));
  }
  [[nodiscard]] bool is_whole(int vector) const {
    return active_lanes(vector) == ir::Lanes{0, {{}, lanes()}};
  }
  [[nodiscard]] bool varies(int operand) const {
    return contains(spec.operand(operand).indices, lanes_index());
  }
  // From one lane to the next, in elements.
  [[nodiscard]] Size lane_stride(int operand) const {
    return varies(operand) ? step_along(spec, operand, lanes_index(), 1) : 0;
  }
  [[nodiscard]] Cursor cursor_of(int operand, int vector) const;
};

// A cursor's offset, as a key with the same order on every run.
struct OffsetKey {
  Size offset;
  bool operator==(const OffsetKey&) const = default;
  std::strong_ordering operator<=>(const OffsetKey& other) const {
    return std::pair(offset.typical(), offset.hash()) <=>
           std::pair(other.offset.typical(), other.offset.hash());
  }
};

// An operand's tile, as it is read. Each vector is loaded when it is first asked for, but in the block that
// was open when the reader was made, so loops that started since do not load it again.
class TileReader {
 public:
  TileReader(FunctionBuilder& builder, const Spec& tile, int operand, Sizes position)
      : builder_(builder),
        tile_(tile),
        operand_(operand),
        origin_(std::move(position)),
        depth_(builder.depth()) {}

  ir::Vec read(const VectorRow& row, int vector);

 private:
  // What makes two loads the same. Rows below one move may each have lanes of their own.
  struct Key {
    OffsetKey offset;
    int lanes_index = -1;
    int lanes = 1;
    int first = 0;  // Of the lanes that are loaded. The rest of the active ones are padding.
    i64 end = 0;
    i64 active = 0;
    std::vector<i64> guards = {};  // What decides at run time which lanes are loaded.
    auto operator<=>(const Key&) const = default;
  };

  [[nodiscard]] Key key_of(const VectorRow& row, int vector, Size offset, const ir::Lanes& inside) const;
  void load_transposed(const VectorRow& row, int vector, int index);

  FunctionBuilder& builder_;
  const Spec& tile_;
  int operand_;
  Sizes origin_;
  int depth_;
  std::map<Key, ir::Vec> loaded_;
};

// Reads a vector of a row from `cursor`, rather than from the row's own.
ir::Vec load_at(FunctionBuilder& builder, const VectorRow& row, int operand, int vector, Cursor cursor);
// Reads the elements that an i64 vector of offsets picks.
ir::Vec read_gathered(FunctionBuilder& builder, const VectorRow& row, int operand, int vector,
                      ir::Vec offsets);

// An output's tile, as it is written. Vectors are stored at once, unless they must be transposed or
// interleaved.
class TileWriter {
 public:
  TileWriter(FunctionBuilder& builder, const Spec& tile, int operand, Sizes position, Stores stores)
      : builder_(builder), tile_(tile), operand_(operand), origin_(std::move(position)), stores_(stores) {}

  void write(const VectorRow& row, int vector, ir::Vec value);
  void flush();

 private:
  // Vectors that neighbour each other in memory, lane by lane.
  struct Square {
    std::vector<ir::Vec> rows;
    ir::Reg base;
    Size stride_bytes = 0;
    ir::Lanes lanes;
    i64 most_lanes = 0;
  };

  FunctionBuilder& builder_;
  const Spec& tile_;
  int operand_;
  Sizes origin_;
  Stores stores_;
  std::map<OffsetKey, Square> squares_;  // By displacement.
  std::map<OffsetKey, std::vector<ir::Vec>> channels_;
};

}  // namespace kirsch::core
