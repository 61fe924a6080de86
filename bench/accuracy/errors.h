#pragma once

#include "math/function_cases.h"
#include "target/isa.h"

namespace kirsch::core {

struct WorstError {
  i64 inputs = 0;
  double ulp = 0;  // Against long double libm.
  Arguments arguments = {};
};

// The f32 inputs, of both signs, from the bits of one magnitude up to those of another.
struct SweepRange {
  u64 first = 0;
  u64 end = u64{1} << 31;
};

// Every input in the range, of a unary function.
WorstError sweep_errors(const FunctionCase& function, Isa isa, SweepRange range);

// The special arguments, and `count` random ones.
WorstError sample_errors(const FunctionCase& function, DType type, Isa isa, i64 count, u64 seed);

}  // namespace kirsch::core
