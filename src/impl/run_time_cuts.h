#pragma once

#include "impl/impl.h"
#include "ir/ir.h"

namespace kirsch::core {

// The tiles of a loop over an index whose extent is known only at run time. The price reads them at the
// typical extent, and the lowering at a register's.

// A ladder has every size up to this one. Past it, it has the powers of two, unless it is balanced.
constexpr i64 most_even_rungs = 8;
constexpr i64 most_balanced_size = 16;
// Along the lanes, it has every number of vectors.
constexpr i64 most_vector_rungs = 64;

// The smallest tile that a balanced ladder needs. Every size from there up is a rung.
i64 smallest_balanced(Size extent, i64 size);

Cut::Kind kind_of_cut(const Spec& spec, const LoopAction& action, int index);

// Appends the cut and its runs. Tiles whose extent varies get a symbol that is not in `taken`, which gains
// it.
void add_run_time_cut(const Spec& spec, IndexSize cut, const Target& target, SymbolSet& taken, Loop& loop);

// Does arithmetic on numbers, or emits it.
using Calculator = std::function<ir::Scalar(ir::Arithmetic::Kind, ir::Scalar, ir::Scalar)>;

// One run of a ladder.
struct Rung {
  ir::Scalar count;
  ir::Scalar origin;
  ir::Scalar size;
};
SmallVector<Rung, 8> rungs_of(const Loop& loop, const Cut& cut, ir::Scalar extent,
                              const Calculator& calculate);
// Whether a run of a ladder can have more than one tile.
bool can_repeat(const Loop& loop, const Cut& cut, const Run& run);

// The extent of the next block, when `rest` positions are left. The last two are made even.
ir::Scalar next_block(const Cut& cut, ir::Scalar rest, const Calculator& calculate);

// The extent of every share but the last ones, which have what is left, if anything is.
Size full_share(const Loop& loop, const Cut& cut, Size extent);

}  // namespace kirsch::core
