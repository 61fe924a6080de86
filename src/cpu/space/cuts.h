#pragma once

#include "search/space.h"

// The loops that cut a set of indices down to a block.
namespace kirsch::core {

// Whether some operand is in panels along the index.
bool has_blocks(const Spec& spec, int index);

// The multiple that a cut along `index` must be: whole register tiles, panels and, along a reduction,
// whole lines.
i64 cut_unit(const Spec& spec, const RegisterTile& tile, int index, const Target& target);

// The size of the fewest equal tiles of at most about `most` that cover the index, in whole units.
i64 even_cut(i64 extent, double most, i64 unit);

// A loop whose tiles have about `volume` points of `indices`. The indices that lie farthest apart in memory
// are cut first, to single register tiles; an index that some operand is contiguous along keeps a few
// lines. It has no sizes if the Spec is no larger than that.
LoopAction block_loop(const Spec& spec, const RegisterTile& tile, IndexSet indices, double volume,
                      const Target& target);

// The loop over register tiles along `indices`.
LoopAction register_loop(const Spec& spec, const RegisterTile& tile, IndexSet indices);

// Of `indices`, the one whose steps are longest in the largest operand that has them.
int farthest_index(const Spec& spec, IndexSet indices);

// Whether an index needs no loop to be within the register tile.
bool fits_tile(const Spec& spec, const RegisterTile& tile, int index);

}  // namespace kirsch::core
