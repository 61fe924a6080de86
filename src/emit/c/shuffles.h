#pragma once

#include "emit/c/prelude.h"
#include "ir/ir.h"

// Operations across lanes. As in operations.h, each function adds a C function and returns its name.
namespace kirsch::core::c {

// (int first, int64_t end): a bool that is true in those lanes, and false in any padding.
std::string lane_range(Prelude& prelude, Shape shape);
// (a, b): lane i is lane `source_of(i)` of a and then b.
std::string shuffle(Prelude& prelude, std::string_view stem, Shape shape,
                    const std::function<int(int)>& source_of);
// (a, b)
std::string zip(Prelude& prelude, Shape shape, int group, ir::Zip::Half half);
// (a)
std::string fold(Prelude& prelude, Shape shape, Op combine);
// (uint64_t first, uint64_t step)
std::string ramp(Prelude& prelude, Shape shape);

}  // namespace kirsch::core::c
