#pragma once

#include <algorithm>

#include "graph/dtype.h"
#include "target/target.h"

// A lane has 4 or 8 bytes, unless a vector has too many lanes for that. Then they share the whole register,
// and are narrow: 2 bytes or 1. A statement on narrow lanes has only bools and integers that fit them, and is
// no Zip, Gather, Require, FloorDivide or Modulo, and no shift but by a constant.
namespace kirsch::core {

constexpr int lane_bytes_in(DType type, int lanes, Isa isa) {
  return std::min(lane_bytes_of(type), vector_bytes_of(isa) / lanes);
}

constexpr int most_lanes_of(DType type, Isa isa) {
  return vector_bytes_of(isa) / (is_float(type) ? lane_bytes_of(type) : bytes_of(type));
}

}  // namespace kirsch::core
