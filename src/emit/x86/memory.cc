#include "emit/x86/memory.h"

#include <bit>

#include "emit/x86/logic.h"
#include "emit/x86/packing.h"
#include "emit/x86/partial_moves.h"
#include "emit/x86/shuffle.h"
#include "emit/x86/shuffled_loads.h"
#include "ir/fields.h"
#include "ir/stride.h"

namespace kirsch::core::x86 {
namespace {

// No more than these are as quickly inserted as they are shuffled.
constexpr int most_lanes_one_by_one = 2;

int fixed_count(const Vector& x, const Place& place) {
  return static_cast<int>(std::min<i64>(place.lanes.end.constant, x.lanes)) - place.lanes.first;
}

// Whether a test for each lane would cost more than finding the pieces of a range at run time.
bool has_many_short_elements(const Vector& x) { return bytes_of(x.type) < 4 && x.lanes >= 8; }

// The bytes that the active lanes take, if they are a power of two from the start, which need no mask; else
// 0.
int plain_bytes(const Vector& x, const Place& place) {
  if (!is_fixed(place.lanes) || place.lanes.first != 0) return 0;
  const int count = fixed_count(x, place);
  const bool is_adjacent = count == 1 || place.stride_bytes == bytes_of(x.type);
  return is_adjacent && std::has_single_bit(static_cast<unsigned>(count)) ? count * bytes_of(x.type) : 0;
}

bool has_masked_move(const Vector& x, const Place& place) {
  return place.stride_bytes == bytes_of(x.type) && (x.is_avx512() || bytes_of(x.type) >= 4);
}

// Whether a gather or a scatter with 32-bit offsets can do it.
bool has_indexed_move(const Vector& x, const Place& place) {
  return bytes_of(x.type) >= 4 && fits_int32(place.stride_bytes) && fits_int32(place.stride_bytes * x.lanes);
}

// Whether some of `count` lanes from `first` may be active.
bool may_be_active(const ir::Lanes& lanes, int first, int count) {
  return !is_fixed(lanes) || (lanes.first < first + count && first < lanes.end.constant);
}

Operand load_masked(const Vector& shape, const Vector& mask, const Memory& memory) {
  Builder& builder = *shape.builder;
  const int bytes = packed_register_bytes(shape);
  if (builder.is_avx512()) {
    builder.vector(for_size(maskable_moves, bytes_of(shape.type)), bytes, {memory_operand(bytes)});
    builder.last().mask = mask.operand;
  } else {
    builder.vector(Opcode::LoadBySign, bytes, {mask.operand, memory_operand(bytes)});
  }
  builder.last().memory = memory;
  return builder.last().result;
}

// Builds each 16 bytes of the packed form from single elements.
Operand load_lane_by_lane(const Vector& shape, const ir::Lanes& lanes,
                          const std::function<Memory(int)>& address_of) {
  Builder& builder = *shape.builder;
  const int bytes = bytes_of(shape.type);
  const int per_part = std::min(shape.lanes, 16 / bytes);
  // The first part is written in place, which clears the others.
  Operand whole = builder.temporary(Bank::Vector, packed_register_bytes(shape));
  for (int first = 0; first < shape.lanes; first += per_part) {
    if (first > 0 && !may_be_active(lanes, first, per_part)) continue;
    const Operand part = first == 0 ? whole.as(16) : builder.temporary(Bank::Vector, 16);
    builder.emit(Opcode::Move, part, {zero_register(builder, 16)});
    for_each_active_lane(builder, lanes, {first, per_part}, [&](int lane) {
      const Memory memory = address_of(lane);
      if (lane == first && bytes >= 4) {
        builder.emit(bytes == 4 ? Opcode::vmovss : Opcode::vmovsd, part, {memory_operand(bytes)});
      } else {
        builder.emit(for_size(insert_opcodes, bytes), part, {part, memory_operand(bytes)}, lane - first);
      }
      builder.last().memory = memory;
    });
    if (first > 0) whole = insert_part(builder, whole, part, first / per_part);
  }
  return whole;
}

// Every other element, from two masked loads.
Vector load_alternate(const Vector& shape, const Place& place) {
  const auto half = [&](int first) {
    const Vector mask = shape.shaped(DType::Bool).tabulate([&](int element) {
      const int lane = first + (element / 2);
      return element % 2 == 0 && lane >= place.lanes.first && lane < place.lanes.end.constant ? ~u64{0} : 0;
    });
    return shape.with(load_masked(shape, mask, lane_address(*shape.builder, place, first)));
  };
  const Vector low = half(0);
  return even_lanes(low, half(shape.lanes / 2));
}

Memory strided_address(const Vector& x, const Place& place) {
  const Vector offsets = x.shaped(DType::I32).tabulate([&](int lane) { return lane * place.stride_bytes; });
  return indexed_address(*x.builder, place, offsets.operand, 1);
}

Operand disposable_mask(const Vector& shape, const Place& place) {
  const Vector mask = place.masks->mask_of(place.lanes, shape);
  return mask.apply(Opcode::Move, {mask.operand}).operand;
}

Vector gather_from(const Vector& shape, const Place& place, const Memory& memory, GatherKind kind) {
  const Operand mask = disposable_mask(shape, place);
  const Operand zeros = shape.apply(Opcode::Move, {shape.splat(0).operand}).operand;
  const Vector result =
      shape.apply(Opcode::Gather, {memory_operand(shape.lane_bytes), {}, zeros}, static_cast<i64>(kind));
  Instruction& instruction = shape.builder->last();
  instruction.memory = memory;
  (shape.is_avx512() ? instruction.mask : instruction.inputs[1]) = mask;
  return result;
}

GatherKind kind_by_int32(const Vector& x) {
  return x.lane_bytes == 4 ? GatherKind::SinglesByInt32 : GatherKind::DoublesByInt32;
}

void store_lane_by_lane(const Vector& x, Operand packed, const Place& place) {
  Builder& builder = *x.builder;
  const int bytes = bytes_of(x.type);
  const int per_part = std::min(x.lanes, 16 / bytes);
  for (int first = 0; first < x.lanes; first += per_part) {
    const Operand part = extract_part(builder, packed, 16, first / per_part);
    for_each_active_lane(builder, place.lanes, {first, per_part}, [&](int lane) {
      store_element(builder, part, lane - first, bytes, lane_address(builder, place, lane));
    });
  }
}

void store_masked(const Vector& x, Operand packed, const Place& place) {
  Builder& builder = *x.builder;
  const Operand mask = place.masks->mask_of(place.lanes, x).operand;
  const Memory memory = lane_address(builder, place, 0);
  if (builder.is_avx512()) {
    builder.emit(Opcode::StoreElements, memory_operand(packed.bytes), {packed}, bytes_of(x.type)).mask = mask;
  } else {
    builder.emit(Opcode::StoreBySign, memory_operand(packed.bytes), {packed, mask});
  }
  builder.last().memory = memory;
}

void scatter(const Vector& x, const Place& place) {
  const Memory memory = strided_address(x, place);
  const Operand mask = disposable_mask(x, place);
  Instruction& instruction =
      x.builder->emit(Opcode::Scatter, memory_operand(x.lane_bytes), {x.operand}, x.lane_bytes);
  instruction.memory = memory;
  instruction.mask = mask;
}

bool is_whole_and_reversed(const Vector& x, const Place& place) {
  return stride_kind(place.stride_bytes, x.type, x.lanes) == StrideKind::Reversed &&
         ir::is_whole(place.lanes, x.lanes);
}

Place forwards(const Vector& x, Place place) {
  place.displacement = ir::wrapping_add(place.displacement, place.stride_bytes * (x.lanes - 1));
  place.stride_bytes = -place.stride_bytes;
  return place;
}

}  // namespace

Vector load(const Vector& shape, const Place& place) {
  Builder& builder = *shape.builder;
  const int element_bytes = bytes_of(shape.type);
  if (const int bytes = plain_bytes(shape, place); bytes > 0) {
    const Memory memory = lane_address(builder, place, 0);
    if (bytes == element_bytes * shape.register_bytes() / shape.lane_bytes) {
      return unpack(shape, memory_operand(packed_register_bytes(shape)), memory);
    }
    return unpack(shape, load_low(builder, bytes, packed_register_bytes(shape), memory));
  }
  if (has_masked_move(shape, place)) {
    const Vector mask = place.masks->mask_of(place.lanes, shape);
    return unpack(shape, load_masked(shape, mask, lane_address(builder, place, 0)));
  }
  if (is_whole_and_reversed(shape, place)) return reverse_lanes(load(shape, forwards(shape, place)));
  if (is_fixed(place.lanes) && place.stride_bytes == 0) {
    const Vector all = load_broadcast(shape, place);
    return ir::is_whole(place.lanes, shape.lanes) ? all
                                                  : zero_unless(place.masks->mask_of(place.lanes, all), all);
  }
  const StrideKind kind = stride_kind(place.stride_bytes, shape.type, shape.lanes);
  if (element_bytes < 4 && is_fixed(place.lanes)) {
    const bool is_close = kind == StrideKind::Unit || kind == StrideKind::Interleaved;
    if (is_close && fixed_count(shape, place) > most_lanes_one_by_one)
      return load_by_byte_shuffles(shape, place);
  }
  if (kind == StrideKind::Unit && has_many_short_elements(shape) && !is_fixed(place.lanes))
    return unpack(shape, load_in_words(shape, place));
  if ((kind == StrideKind::Alternate || kind == StrideKind::Interleaved) &&
      ir::is_whole(place.lanes, shape.lanes))
    return load_by_lane_shuffles(shape, place);
  if (kind == StrideKind::Alternate && is_fixed(place.lanes)) return load_alternate(shape, place);
  // A gather took three times as long as 8 single loads on an Ice Lake, so it is only for sparing branches.
  if (!is_fixed(place.lanes) && has_indexed_move(shape, place)) {
    return gather_from(shape, place, strided_address(shape, place), kind_by_int32(shape));
  }
  return unpack(shape, load_lane_by_lane(shape, place.lanes,
                                         [&](int lane) { return lane_address(builder, place, lane); }));
}

Operand broadcast_packed(const Vector& shape, const Place& place) {
  Builder& builder = *shape.builder;
  const int bytes = bytes_of(shape.type);
  const Memory memory = lane_address(builder, place, 0);
  const Operand packed = builder.vector(for_size(broadcast_opcodes, bytes), packed_register_bytes(shape),
                                        {memory_operand(bytes)});
  builder.last().memory = memory;
  return packed;
}

Vector load_broadcast(const Vector& shape, const Place& place) {
  return unpack(shape, broadcast_packed(shape, place));
}

Vector gather(const Vector& shape, const Place& place, const Vector& offsets) {
  Builder& builder = *shape.builder;
  const int bytes = bytes_of(shape.type);
  Memory memory = indexed_address(builder, place, offsets.operand, bytes);
  if (bytes >= 4)
    return gather_from(shape, place, memory,
                       bytes == 4 ? GatherKind::SinglesByInt64 : GatherKind::DoublesByInt64);
  // Loading an offset back is one micro-operation, and takes none of the shuffle units that the inserts need.
  builder.store(offsets.operand, builder.in_frame(0, offsets.operand.bytes));
  return unpack(shape, load_lane_by_lane(shape, place.lanes, [&](int lane) {
                  memory.index = builder.general(Opcode::Move, {memory_operand(8)});
                  builder.last().memory = builder.in_frame(sizeof(i64) * lane, sizeof(i64));
                  return memory;
                }));
}

void store(const Vector& x, const Place& place) {
  Builder& builder = *x.builder;
  if (is_whole_and_reversed(x, place)) {
    store(reverse_lanes(x), forwards(x, place));
    return;
  }
  const Operand packed = pack(x);
  if (const int bytes = plain_bytes(x, place); bytes > 0) {
    store_low(builder, packed, bytes, lane_address(builder, place, 0));
  } else if (!builder.is_avx512() && is_fixed(place.lanes) && place.stride_bytes == bytes_of(x.type)) {
    store_in_pieces(x, packed, place);
  } else if (!builder.is_avx512() && has_masked_move(x, place) && place.lanes.start == ir::Scalar{} &&
             x.lanes * bytes_of(x.type) >= 16) {
    store_in_tested_pieces(x, packed, place);
  } else if (has_masked_move(x, place)) {
    store_masked(x, packed, place);
  } else if (place.stride_bytes == bytes_of(x.type) && has_many_short_elements(x)) {
    store_in_two_pieces(x, packed, place);
  } else if (builder.is_avx512() && has_indexed_move(x, place) && may_be_active(place.lanes, 8, x.lanes)) {
    scatter(x, place);
  } else {
    store_lane_by_lane(x, packed, place);
  }
}

void store_streaming(const Vector& x, const Place& place) {
  if (plain_bytes(x, place) < 16) {
    store(x, place);
    return;
  }
  const Operand packed = pack(x);
  const Memory memory = lane_address(*x.builder, place, 0);
  x.builder->emit(Opcode::vmovntps, memory_operand(packed.bytes), {packed}).memory = memory;
  x.builder->function().needs_fence = true;
}

}  // namespace kirsch::core::x86
