#pragma once

#include <kirsch/types.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "base/arithmetic.h"

namespace kirsch::core {

constexpr int bytes_of(DType type) {
  switch (type) {
    case DType::Bool:
    case DType::I8:
    case DType::U8:
      return 1;
    case DType::I16:
    case DType::U16:
    case DType::F16:
    case DType::BF16:
      return 2;
    case DType::I32:
    case DType::U32:
    case DType::F32:
      return 4;
    case DType::I64:
    case DType::U64:
    case DType::F64:
    case DType::C64:
      return 8;
    case DType::C128:
      return 16;
  }
  return 0;
}

constexpr bool is_float(DType type) { return type >= DType::F16 && type <= DType::F64; }
constexpr bool is_signed_integer(DType type) { return type >= DType::I8 && type <= DType::I64; }
constexpr bool is_integer(DType type) { return type >= DType::I8 && type <= DType::U64; }

// Only the front end and callers see complex types. A Graph holds their parts: see TensorInfo::is_complex.
constexpr bool is_complex(DType type) { return type >= DType::C64; }
// The type of `real(x)`.
constexpr DType part_type_of(DType type) {
  if (!is_complex(type)) return type;
  return type == DType::C64 ? DType::F32 : DType::F64;
}
// The least complex type whose parts hold this float type.
constexpr DType complex_type_of(DType part) { return part == DType::F64 ? DType::C128 : DType::C64; }

// The bytes that a value takes in a vector register: narrow types are widened.
constexpr int lane_bytes_of(DType type) { return bytes_of(type) == 8 ? 8 : 4; }

// As `.kir` spells it: "f32", "bool".
std::string_view name_of(DType type);
std::optional<DType> dtype_named(std::string_view name);

// A scalar is carried as its bits: the bytes that memory would hold, zero-extended to 64.
// `value` is rounded to nearest for a float type, and must be in range for an integer one.
u64 bits_of(double value, DType type);
// Wraps to an integer type.
u64 bits_of_integer(i64 value, DType type);
double to_double(u64 bits, DType type);
// Sign- or zero-extends an integer or a bool.
i64 to_integer(u64 bits, DType type);

// The shortest text that reads back as the scalar with these bits: "0.1", "-7", "true", "nan".
std::string print_scalar(u64 bits, DType type);

}  // namespace kirsch::core
