#pragma once

#include "base/arithmetic.h"
#include "base/small_vector.h"

namespace kirsch::core {

using Sizes = SmallVector<i64, 6>;

// Where the positions along one dimension lie, in elements. A blocked dimension is cut into blocks of
// `block` positions, which start `block_stride` apart.
struct Axis {
  i64 stride = 0;
  i64 block = 0;  // 0 when not blocked.
  i64 block_stride = 0;

  [[nodiscard]] i64 offset_of(i64 position) const {
    return block == 0 ? position * stride : (position / block * block_stride) + (position % block * stride);
  }
  bool operator==(const Axis&) const = default;
};

// One axis for each dimension of a tensor.
using Layout = SmallVector<Axis, 4>;

// These refuse a shape whose elements overflow 64 bits.
Layout row_major(const Sizes& shape);
Layout column_major(const Sizes& shape);
// Row-major with `block` positions of `dimension` innermost: nChw16c is blocked({N, C, H, W}, 1, 16).
// The last block is padded.
Layout blocked(const Sizes& shape, int dimension, i64 block);
i64 element_count(const Sizes& shape);

// The offsets that a tensor's elements lie within, from its first element: [begin, end).
struct OffsetRange {
  i64 begin = 0;
  i64 end = 0;
};
OffsetRange offset_range(const Sizes& shape, const Layout& layout);

}  // namespace kirsch::core
