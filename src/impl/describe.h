#pragma once

#include "impl/impl.h"

namespace kirsch::core {

// For run-time sizes above 0: a window's span is 0 when its image is empty, which takes many words to say.
std::string describe_extent(Size extent);
// "8×4"; "scalar" for rank 0.
std::string describe_shape(const Shape& shape);

// Matmul, DirectConv, ReduceSum, Reduce, Contraction, Copy, Elementwise, Compose, or a dot-product
// instruction's name. It is only printed.
std::string_view operation_name(const Spec& spec);

// "0" on a toy target, "reg" on a CPU.
std::string level_name(int level, const Target& target);

// Whether an operand is read or written at all.
inline bool is_used(const Operand& operand) {
  return operand.is_in_term || operand.is_in_epilogue || operand.is_output();
}

// As in a table: "Matmul((8×4, lvl=0), (4×8), (8×8))".
std::string describe(const Spec& spec, const Target& target);

// Joins at most a few items with ", ", and counts the rest.
std::string list_briefly(const std::vector<std::string>& items);

}  // namespace kirsch::core
