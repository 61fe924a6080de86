#include "emit/x86/words.h"

#include "emit/x86/packing.h"
#include "emit/x86/shuffle.h"
#include "ir/fields.h"

namespace kirsch::core::x86 {
namespace {

// Each byte of `pairs` in a lane of 16 bits.
Vector single_bytes_of(const Vector& pairs) {
  return {pairs.builder, {}, is_signed_integer(pairs.type) ? DType::I8 : DType::U8, 2 * pairs.lanes, 2};
}

}  // namespace

Vector dot(Dot kind, const Vector& a, const Vector& b, Operand addend) {
  switch (kind) {
    case Dot::Vpmaddwd:
      return a.apply(Opcode::vpmaddwd, {a.operand, b.operand});
    case Dot::Vpmaddubsw:
      return a.apply(Opcode::vpmaddubsw, {a.operand, b.operand});
    case Dot::Vpdpwssd:
      return a.apply(Opcode::DotWords, {a.operand, b.operand, addend});
    case Dot::Vpdpbusd:
      return a.apply(Opcode::DotBytes, {a.operand, b.operand, addend});
    case Dot::Sdot:
      break;
  }
  KIRSCH_UNREACHABLE();
}

// A signed byte goes to the top of its half, and is shifted down.
Vector widen_bytes(const Vector& pairs) {
  const bool is_signed = is_signed_integer(pairs.type);
  const Vector spread = shuffle_bytes(pairs.as(DType::I32), [&](int byte) {
    return byte % 2 == (is_signed ? 1 : 0) ? (byte % 16 / 4 * 4) + (byte % 4 / 2) : -1;
  });
  return is_signed ? spread.apply(Opcode::vpsraw, {spread.operand}, 8) : spread;
}

Vector load_widened(const Vector& shape, const Place& place) {
  if (place.stride_bytes != 2 || !ir::is_whole(place.lanes, shape.lanes))
    return widen_bytes(load(shape, place));
  const Vector bytes = single_bytes_of(shape);
  const Place each_byte = {place.base, place.displacement, 1, {0, {{}, bytes.lanes}}, place.masks};
  return shape.as(DType::I32).with(load(bytes, each_byte).operand);
}

Vector load_broadcast_widened(const Vector& shape, const Place& place) {
  return shape.as(DType::I32).with(unpack(single_bytes_of(shape), broadcast_packed(shape, place)).operand);
}

}  // namespace kirsch::core::x86
