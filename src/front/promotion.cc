#include "front/promotion.h"

#include <utility>

namespace kirsch::core {

DType promote(DType a, DType b) {
  if (a > b) std::swap(a, b);
  if (a == b || a == DType::Bool) return b;
  if (is_complex(b)) return complex_type_of(promote(part_type_of(a), part_type_of(b)));
  if (is_float(a)) return bytes_of(a) == bytes_of(b) ? DType::F32 : b;
  const bool are_alike = !is_float(b) && is_signed_integer(a) == is_signed_integer(b);
  if (are_alike) return b;
  if (is_float(b)) {
    if (bytes_of(a) < bytes_of(b)) return b;
    return bytes_of(a) == 2 ? DType::F32 : DType::F64;
  }
  // `a` is signed and `b` is not.
  if (bytes_of(a) > bytes_of(b)) return a;
  if (b == DType::U8) return DType::I16;
  if (b == DType::U16) return DType::I32;
  return b == DType::U32 ? DType::I64 : DType::F64;
}

DType promote(std::span<const DType> types) {
  // Floats go first: f16 holds an i8 and a u8, but not the i16 that those two would give.
  DType result = DType::Bool;
  for (const DType type : types) {
    if (is_float(part_type_of(type))) result = promote(result, type);
  }
  for (const DType type : types) result = promote(result, type);
  return result;
}

DType promote_with_weak(DType strong, DType weak) {
  const bool is_higher_kind = is_float(weak) ? !is_float(strong) : strong == DType::Bool;
  return is_higher_kind ? weak : strong;
}

}  // namespace kirsch::core
