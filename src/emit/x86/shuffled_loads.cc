#include "emit/x86/shuffled_loads.h"

#include <algorithm>

#include "emit/x86/arithmetic.h"
#include "emit/x86/convert.h"
#include "emit/x86/logic.h"
#include "emit/x86/packing.h"
#include "emit/x86/shuffle.h"

namespace kirsch::core::x86 {
namespace {

// Fills a register with bytes from anywhere in a span of memory. A shuffle stays within 16 bytes, so in each
// round every such part of the register loads a window of the span, and takes from that what it can.
class ByteGatherer {
 public:
  // For each byte of the register, its offset from the place, or -1 for a zero. The offsets rise.
  ByteGatherer(const Vector& shape, const Place& place, std::vector<int> offsets)
      : shape_(shape),
        builder_(*shape.builder),
        place_(place),
        pending_(std::move(offsets)),
        begin_(*std::ranges::find_if(pending_, is_wanted)),
        end_(std::ranges::max(pending_) + 1) {}

  Vector run() {
    if (end_ - begin_ < 16) return from_short_span();
    Vector result = next_round();
    while (std::ranges::any_of(pending_, is_wanted)) result = result | next_round();
    return result;
  }

 private:
  static bool is_wanted(int offset) { return offset >= 0; }

  [[nodiscard]] int parts() const { return shape_.register_bytes() / 16; }

  // -1 if the part is complete.
  [[nodiscard]] int first_pending(int part) const {
    const std::span<const int> offsets = std::span(pending_).subspan(std::size_t{16} * part, 16);
    const auto found = std::ranges::find_if(offsets, is_wanted);
    return found == offsets.end() ? -1 : *found;
  }

  Vector next_round() {
    std::vector<int> starts(parts());
    for (int part = 0; part < parts(); ++part)
      starts[part] =
          part > 0 && first_pending(part) < 0 ? -1 : std::clamp(first_pending(part), begin_, end_ - 16);
    return shuffle_bytes(load_windows(shape_, place_, starts), [&](int byte) {
      const int position = pending_[byte] - starts[byte / 16];
      if (!is_wanted(pending_[byte]) || position >= 16) return -1;
      pending_[byte] = -1;
      return position;
    });
  }

  // The one window is the span's first and last pieces, side by side. They may overlap.
  Vector from_short_span() {
    const int piece = static_cast<int>(std::bit_floor(static_cast<unsigned>(end_ - begin_)));
    const Operand window =
        load_low(builder_, piece, shape_.register_bytes(), byte_address(builder_, place_, begin_));
    if (piece < end_ - begin_) {
      const Memory memory = byte_address(builder_, place_, end_ - piece);
      builder_.emit(for_size(insert_opcodes, piece), window.as(16), {window.as(16), memory_operand(piece)}, 1)
          .memory = memory;
    }
    Operand windows = window;
    for (int part = 1; part < parts(); ++part) {
      if (first_pending(part) >= 0) windows = insert_part(builder_, windows, window.as(16), part);
    }
    return shuffle_bytes(shape_.with(windows), [&](int byte) {
      const int offset = pending_[byte];
      return offset < begin_ + piece ? offset - begin_ : offset - end_ + (2 * piece);
    });
  }

  Vector shape_;
  Builder& builder_;
  const Place& place_;
  std::vector<int> pending_;
  int begin_;
  int end_;
};

// Each active element at byte `position` of its lane, and zeros elsewhere.
Vector gather_elements(const Vector& shape, const Place& place, int position) {
  const int bytes = bytes_of(shape.type);
  std::vector<int> offsets(shape.register_bytes(), -1);
  for (int lane = place.lanes.first; lane < std::min<i64>(place.lanes.end.constant, shape.lanes); ++lane) {
    for (int byte = 0; byte < bytes; ++byte)
      offsets[(lane * shape.lane_bytes) + position + byte] =
          (lane * static_cast<int>(place.stride_bytes)) + byte;
  }
  return ByteGatherer(shape, place, std::move(offsets)).run();
}

}  // namespace

Vector load_windows(const Vector& shape, const Place& place, std::span<const int> starts) {
  Builder& builder = *shape.builder;
  Operand windows = load_low(builder, 16, shape.register_bytes(), byte_address(builder, place, starts[0]));
  for (int part = 1; part < std::ssize(starts); ++part) {
    if (starts[part] < 0) continue;
    const Memory memory = byte_address(builder, place, starts[part]);
    // On AVX2, an insertion would take one of Zen's two shuffle units.
    const Operand loaded = shape.is_avx512()
                               ? insert_part(builder, windows, memory_operand(16), part)
                               : builder.vector(Opcode::vbroadcastf128, 32, {memory_operand(16)});
    builder.last().memory = memory;
    windows = shape.is_avx512() ? loaded : builder.vector(Opcode::vblendps, 32, {windows, loaded}, 0xf0);
  }
  return shape.with(windows);
}

Vector load_by_byte_shuffles(const Vector& shape, const Place& place) {
  const int excess = shape.lane_bytes - bytes_of(shape.type);
  if (shape.type == DType::F16) return unpack(shape, gather_elements(dense_shape(shape), place, 0).operand);
  if (shape.type == DType::Bool) return convert(gather_elements(shape.as(DType::U8), place, 0), DType::Bool);
  if (shape.type == DType::BF16) return gather_elements(shape, place, excess);
  if (!is_signed_integer(shape.type) || excess == 0) return gather_elements(shape, place, 0);
  return (gather_elements(shape, place, excess).as_signed() >> (8 * excess)).as(shape.type);
}

// Each window starts at the last lane of the one before, so that the last ends where the span does. On AVX2
// no two of the wanted elements then have the same place in their windows, and blends can bring them
// together.
Vector load_by_lane_shuffles(const Vector& shape, const Place& place) {
  Builder& builder = *shape.builder;
  const int ways = static_cast<int>(place.stride_bytes) / shape.lane_bytes;
  const int step = shape.lanes - 1;
  std::vector<Vector> windows(ways);
  for (int number = 0; number < ways; ++number) {
    const Memory memory = byte_address(builder, place, i64{number} * step * shape.lane_bytes);
    windows[number] = unpack(shape, memory_operand(shape.register_bytes()), memory);
  }
  const auto source_of = [&](int lane) {
    const int number = std::min(ways * lane / step, ways - 1);
    return LaneSource{number, (ways * lane) - (number * step)};
  };
  if (shape.is_avx512()) return gather_lanes(windows, source_of);
  if (ways == 2) {
    const Vector mixed = shape.apply(Opcode::vshufps, {windows[0].operand, windows[1].operand},
                                     shape.lane_bytes == 4 ? 0b11'01'10'00 : 0b11'10'01'00);
    return shape.register_bytes() == 16 ? mixed
                                        : shape.apply(Opcode::vpermpd, {mixed.operand}, 0b11'01'10'00);
  }
  std::vector<int> window_at(shape.lanes);
  for (int lane = 0; lane < shape.lanes; ++lane) window_at[source_of(lane).lane] = source_of(lane).vector;
  Vector mixed = windows[0];
  for (int number = 1; number < ways; ++number)
    mixed = blend([&](int lane) { return window_at[lane] == number; }, windows[number], mixed);
  return permute_lanes(mixed, [&](int lane) { return source_of(lane).lane; });
}

}  // namespace kirsch::core::x86
