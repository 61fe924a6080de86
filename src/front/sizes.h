#pragma once

#include "front/kir.h"
#include "front/syntax.h"

namespace kirsch::core {

// The value of each of a program's sizes.
std::vector<Size> evaluate_sizes(const SyntaxTree& tree, const SizeSettings& settings);

// As KirProgram::settings_for. Refuses a given size that the program does not have.
SizeSettings settings_for_values(const SyntaxTree& tree, const SizeValues& given);

// As KirProgram::infer_sizes.
SizeValues sizes_for_shapes(const SyntaxTree& tree, const ShapesByName& shapes, SizeValues given);

}  // namespace kirsch::core
