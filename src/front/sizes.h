#pragma once

#include "front/kir.h"
#include "front/syntax.h"

namespace kirsch::core {

// The value of each of a program's sizes. Refuses a given one that the program does not have.
std::vector<i64> evaluate_sizes(const SyntaxTree& tree, const SizeValues& given);

// As KirProgram::infer_sizes.
SizeValues sizes_for_shapes(const SyntaxTree& tree, const ShapesByName& shapes, SizeValues given);

}  // namespace kirsch::core
