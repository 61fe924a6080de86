#pragma once

#include "math/function_cases.h"
#include "target/isa.h"

namespace kirsch::core {

struct FunctionTiming {
  double typical_ns = 0;  // An element: the median over the arguments tried.
  double slowest_ratio = 0;
  Arguments slowest = {};
};

// Times arrays filled with each special argument and with some random ones, but not those that may be slow.
FunctionTiming time_function(const FunctionCase& function, DType type, Isa isa, u64 seed);

}  // namespace kirsch::core
