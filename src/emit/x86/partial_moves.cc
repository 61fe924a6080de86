#include "emit/x86/partial_moves.h"

#include "emit/x86/arithmetic.h"
#include "emit/x86/logic.h"
#include "emit/x86/packing.h"
#include "emit/x86/scalar.h"
#include "emit/x86/shuffle.h"
#include "ir/fields.h"

namespace kirsch::core::x86 {
namespace {

void begin_if_above(Builder& builder, Operand number, int bound) {
  builder.emit(Opcode::Compare, {}, {number}, bound);
  builder.emit(Opcode::If, {}, {}, static_cast<i64>(Condition::Greater));
}

// The active lanes at run time, in general registers. `count` is negative if `start` is past `end`.
struct ActiveRange {
  Operand start;  // No value if it is always 0.
  Operand end;
  Operand count;
};

ActiveRange active_range(const Vector& x, const ir::Lanes& lanes) {
  Builder& builder = *x.builder;
  const Operand end = clamp_to_lanes(x, lanes.end);
  if (lanes.start == ir::Scalar{}) return {{}, end, end};
  const Operand start = value_of(builder, lanes.start);
  return {start, end, builder.general(Opcode::Subtract, {end, start})};
}

// `offset` bytes past the lane whose number is in `lane`, which is lane 0 if it has no value.
Memory address_from(Builder& builder, Place place, Operand lane, int offset) {
  place.displacement = ir::wrapping_add(place.displacement, offset);
  return lane.is_value() ? indexed_address(builder, place, lane, static_cast<int>(place.stride_bytes))
                         : byte_address(builder, place, 0);
}

// Sets every word of `head` to the range's first 4 bytes, and of `tail` to its last 4. A shorter range is
// padded with zeros. `head` is left alone if the range has no start.
void load_outer_words(const Place& place, const ActiveRange& range, const Vector& head, const Vector& tail) {
  Builder& builder = *tail.builder;
  const int bytes = static_cast<int>(place.stride_bytes);
  struct Side {
    Operand words;
    Operand lane;
    int offset;  // Of the word, from that lane.
  };
  std::vector<Side> sides = {{tail.operand, range.end, -4}};
  if (range.start.is_value()) sides.push_back({head.operand, range.start, 0});

  begin_if_above(builder, range.count, (4 / bytes) - 1);
  for (const auto [words, lane, offset] : sides) {
    const Memory memory = address_from(builder, place, lane, offset);
    builder.emit(Opcode::vbroadcastss, words, {memory_operand(4)}).memory = memory;
  }
  builder.emit(Opcode::Else);
  for (const auto [words, lane, offset] : sides) {
    const Operand word = builder.vector(Opcode::Move, 16, {zero_register(builder, 16)});
    for (int taken = 0; taken < (4 / bytes) - 1; ++taken) {
      const int position = offset == 0 ? taken : (4 / bytes) - 1 - taken;
      begin_if_above(builder, range.count, taken);
      const Memory memory = address_from(builder, place, lane, offset + (position * bytes));
      builder.emit(for_size(insert_opcodes, bytes), word, {word, memory_operand(bytes)}, position).memory =
          memory;
      builder.emit(Opcode::EndIf);
    }
    builder.emit(Opcode::vbroadcastss, words, {word});
  }
  builder.emit(Opcode::EndIf);
}

}  // namespace

void store_in_pieces(const Vector& x, Operand packed, const Place& place) {
  Builder& builder = *x.builder;
  const int element_bytes = bytes_of(x.type);
  const int end = static_cast<int>(std::min<i64>(place.lanes.end.constant, x.lanes)) * element_bytes;
  Operand part;
  for (int at = place.lanes.first * element_bytes; at < end;) {
    if (!part.is_value() || at % 16 == 0) part = extract_part(builder, packed, 16, at / 16);
    int bytes = 16;
    while (at % bytes != 0 || at + bytes > end) bytes /= 2;
    const Memory memory = lane_address(builder, place, at / element_bytes);
    bytes == 16 ? builder.store(part, memory) : store_element(builder, part, at % 16 / bytes, bytes, memory);
    at += bytes;
  }
}

void store_in_tested_pieces(const Vector& x, Operand packed, const Place& place) {
  Builder& builder = *x.builder;
  const int bytes = bytes_of(x.type);
  const int per_part = 16 / bytes;
  const Operand end = value_of(builder, place.lanes.end);
  const std::function<void(int)> store_from = [&](int first) {
    const Operand part = extract_part(builder, packed, 16, first / per_part);
    begin_if_above(builder, end, first + per_part - 1);
    builder.store(part, lane_address(builder, place, first));
    if (first + per_part < x.lanes) store_from(first + per_part);
    builder.emit(Opcode::Else);
    for (int lane = 0; lane + 1 < per_part; ++lane) {
      begin_if_above(builder, end, first + lane);
      store_element(builder, part, lane, bytes, lane_address(builder, place, first + lane));
    }
    for (int lane = 0; lane < per_part; ++lane) builder.emit(Opcode::EndIf);
  };
  store_from(0);
}

// The pieces are the largest that fit, one at each end of the range, and may overlap. They are taken from a
// copy of the register in the frame.
void store_in_two_pieces(const Vector& x, Operand packed, const Place& place) {
  Builder& builder = *x.builder;
  const int element_bytes = bytes_of(x.type);
  const ActiveRange range = active_range(x, place.lanes);
  builder.store(packed, builder.in_frame(0, packed.bytes));
  const auto copy = [&](int bytes, Operand lane, int offset) {
    const Memory in_frame = {{}, lane, offset, static_cast<std::uint8_t>(element_bytes)};
    const Operand piece = load_low(builder, bytes, 16, in_frame);
    store_low(builder, piece, bytes, address_from(builder, place, lane, offset));
  };
  int tests = 0;
  for (int bytes = x.lanes * element_bytes / 2; bytes >= element_bytes; bytes /= 2, ++tests) {
    if (tests > 0) builder.emit(Opcode::Else);
    begin_if_above(builder, range.count, (bytes / element_bytes) - 1);
    copy(bytes, range.start, 0);
    if (bytes > element_bytes) copy(bytes, range.end, -bytes);
  }
  for (; tests > 0; --tests) builder.emit(Opcode::EndIf);
}

// The words strictly inside the range come from a masked load. The range's last 4 bytes are shifted down by
// as many bits as a word reaches past the end, which puts them in place in the word that holds the end. In
// every other word the count is negative or above 31, which gives zero. Likewise for the start.
Operand load_in_words(const Vector& shape, const Place& place) {
  Builder& builder = *shape.builder;
  const Vector words = {&builder, {}, DType::U32, packed_register_bytes(shape) / 4, 4};
  const ActiveRange range = active_range(shape, place.lanes);
  const auto in_bits = [&](Operand lane) {
    return broadcast_general(words,
                             builder.general(Opcode::MultiplyImmediate, {lane}, 8 * place.stride_bytes));
  };
  const Vector head = words.fresh();
  const Vector tail = words.fresh();
  load_outer_words(place, range, head, tail);

  const Vector past_end = words.tabulate([](int word) { return 32 * (word + 1); }) - in_bits(range.end);
  Vector outer = compute(Op::ShiftRight, tail, past_end);
  Vector is_inside = past_end;
  if (range.start.is_value()) {
    const Vector before_start = in_bits(range.start) - words.tabulate([](int word) { return 32 * word; });
    outer = outer | compute(Op::ShiftLeft, head, before_start);
    is_inside = is_inside & before_start;
  }
  const Memory memory = byte_address(builder, place, 0);
  const Vector inner =
      words.apply(Opcode::LoadBySign, {is_inside.operand, memory_operand(words.register_bytes())});
  builder.last().memory = memory;
  return (inner | outer).operand;
}

}  // namespace kirsch::core::x86
