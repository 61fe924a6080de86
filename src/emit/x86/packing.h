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

}  // namespace kirsch::core::x86
