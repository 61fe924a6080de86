#pragma once

#include <span>
#include <string>

#include "graph/layout.h"

namespace kirsch::core {

// "2, 3"
std::string join_numbers(std::span<const i64> numbers, std::string_view separator = ", ");

// A shape, strides or a position, as `.kir` writes one: "[2, 3]".
std::string shape_text(std::span<const i64> shape);
std::string shape_text(const Shape& shape);
inline std::string shape_text(const Sizes& shape) { return shape_text(std::span<const i64>(shape)); }

}  // namespace kirsch::core
