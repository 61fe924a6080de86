#pragma once

#include "ir/ir.h"

namespace kirsch::core::ir {

// Folds a block's post-increments, and its additions of constants to a register, into displacements and one
// add, which comes before the next Loop or If or at the block's end. No post-increment is left.
//   load [p], p += 64; load [p], p += 64   =>   load [p]; load [p + 64]; p = p + 128
[[nodiscard]] Function fold_increments(Function function);

}  // namespace kirsch::core::ir
