#pragma once

#include <string_view>

#include "graph/op.h"

namespace kirsch::core::ir {

// A function of the C library that Op::Library can name. It has one of the two pointers. f32 goes through
// double.
struct LibraryFunction {
  Op op;
  std::string_view c_name;
  double (*unary)(double) = nullptr;
  double (*binary)(double, double) = nullptr;
};

// Null if the C library has no such function.
const LibraryFunction* library_function(Op op);

}  // namespace kirsch::core::ir
