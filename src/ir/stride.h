#pragma once

#include "graph/dtype.h"

namespace kirsch::core {

// How a vector whose lanes lie a fixed distance apart is moved. The price and the x86 emitter both read this.
enum class StrideKind : std::uint8_t {
  Unit,
  Reversed,   // One move and a shuffle.
  Alternate,  // Every other element: a load is two moves and a shuffle.
  Other,      // Lane by lane.
};

constexpr StrideKind stride_kind(i64 stride_bytes, DType type, int lanes) {
  const i64 element_bytes = bytes_of(type);
  if (stride_bytes == element_bytes) return StrideKind::Unit;
  if (stride_bytes == -element_bytes && type != DType::Bool) return StrideKind::Reversed;
  return stride_bytes == 2 * element_bytes && element_bytes >= 4 && lanes >= 4 ? StrideKind::Alternate
                                                                               : StrideKind::Other;
}

}  // namespace kirsch::core
