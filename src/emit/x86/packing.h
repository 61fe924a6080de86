#pragma once

#include "emit/x86/vector.h"

// Between a Vector and its packed form: a register whose low bytes are the elements as memory has them.
namespace kirsch::core::x86 {

inline int packed_register_bytes(const Vector& shape) {
  return std::max(16, shape.lanes * bytes_of(shape.type));
}

// `packed` may be the memory operand, for `memory`, if the elements take at least 4 lanes or 16 bytes.
Vector unpack(const Vector& shape, Operand packed, const Memory& memory = {});
Operand pack(const Vector& x);

// Integers in packed form are a vector too, whose lanes are as wide as its type.
inline Vector dense_shape(const Vector& shape) {
  return {shape.builder, {}, shape.type, shape.lanes, bytes_of(shape.type)};
}
inline Vector make_dense(const Vector& x) { return dense_shape(x).with(pack(x)); }
// `make_dense(convert(x, type))`, for an integer type of 8 or 16 bits. Packing does some of the converting.
Vector convert_to_dense(const Vector& x, DType type);

}  // namespace kirsch::core::x86
