#pragma once

#include "graph/size.h"

namespace kirsch::core {

using Sizes = SmallVector<i64, 6>;
// Extents, of which any may be known only at run time.
using Shape = SmallVector<Size, 4>;

// What a schedule is chosen and priced for. An extent that varies counts as 2 at least, since loops and
// strides are needed along it.
inline i64 typical_extent(Size extent) {
  return extent.is_fixed() ? extent.typical() : std::max<i64>(extent.typical(), 2);
}
Sizes typical_sizes(const Shape& extents);
// For extents that are all fixed.
Sizes fixed_sizes(const Shape& extents);
SymbolSet symbols_of(const Shape& extents);

// Where the positions along one dimension lie, in elements. A blocked dimension is cut into blocks of
// `block` positions, which start `block_stride` apart.
struct Axis {
  Size stride = 0;
  i64 block = 0;  // 0 when not blocked.
  Size block_stride = 0;

  [[nodiscard]] Size offset_of(Size position) const {
    return block == 0 ? position * stride
                      : (floor_div(position, block) * block_stride) + (modulo(position, block) * stride);
  }
  [[nodiscard]] i64 typical_offset_of(i64 position) const {
    if (block == 0) return position * stride.typical();
    return (position / block * block_stride.typical()) + (position % block * stride.typical());
  }
  bool operator==(const Axis&) const = default;
};

// One axis for each dimension of a tensor.
using Layout = SmallVector<Axis, 4>;

// These refuse a shape whose elements overflow 64 bits.
Layout row_major(const Shape& shape);
Layout column_major(const Shape& shape);
// Row-major with `block` positions of `dimension` innermost: nChw16c is blocked({N, C, H, W}, 1, 16).
// The last block is padded.
Layout blocked(const Shape& shape, int dimension, i64 block);
i64 element_count(const Sizes& shape);
Size element_count(const Shape& shape);
inline i64 typical_count(const Shape& shape) { return element_count(typical_sizes(shape)); }

// The offsets that a tensor's elements lie within, from its first element: [begin, end).
struct OffsetRange {
  i64 begin = 0;
  i64 end = 0;
};
// For strides that are all fixed.
OffsetRange offset_range(const Sizes& shape, const Layout& layout);
// The same at the typical sizes.
OffsetRange typical_offset_range(const Shape& shape, const Layout& layout);

// Whether the elements fill the offsets from 0 up to their count, at every run.
bool is_dense(const Shape& shape, const Layout& layout);

}  // namespace kirsch::core
