#pragma once

#include "impl/action.h"
#include "target/target.h"

namespace kirsch::core {

struct BufferLayout {
  Layout layout;
  Size bytes = 0;
  Size padded_row = 0;  // The elements from one row to the next, if there is a gap.
};

// A dense layout whose dimensions are in the order of `like`'s. On a CPU, long rows start on a line, and
// are never a multiple of 1 KiB apart, which would crowd them into a few of a cache's sets.
BufferLayout dense_like(const Shape& shape, std::span<const Axis> like, DType type, const Target& target);

// The layout of a buffer that holds an operand's tile as elements of `type`. Panels are laid out in the
// order in which a register tile reads them: parallel dimensions, reduced ones, then the panels' widths.
BufferLayout buffer_layout(const Spec& spec, int operand, const LayoutChoice& choice, DType type,
                           const Target& target);

// The one dimension of an operand that `index` subscripts, if it does so alone; else -1.
int plain_dimension_of(const Operand& operand, int index);

// What a buffer sets aside for an extent. One that varies little gets its largest value, which fixes the
// strides and offsets that follow from it.
Size room_for(Size extent);
// What the typical sizes use of a buffer of `bytes`. The rest takes no room in a cache.
i64 used_bytes(Size bytes, const Shape& shape, DType type);

}  // namespace kirsch::core
