#pragma once

#include <span>

#include "graph/dtype.h"

namespace kirsch::core {

// numpy.result_type. bf16 is to integers what f16 is, and the two together give f32.
DType promote(DType a, DType b);
DType promote(std::span<const DType> types);

// The type that `strong` and a Python scalar give together. `weak` is Bool, I64 or F64.
DType promote_with_weak(DType strong, DType weak);

// The type of `sqrt(x)` for an x of this type.
inline DType float_type_for(DType type) { return is_float(type) ? type : promote(type, DType::F16); }

// The type that arithmetic on this one is done in.
constexpr DType compute_type_of(DType type) {
  return type == DType::F16 || type == DType::BF16 ? DType::F32 : type;
}

}  // namespace kirsch::core
