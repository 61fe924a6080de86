#include "graph/shape_text.h"

#include <fmt/ranges.h>

namespace kirsch::core {

std::string join_numbers(std::span<const i64> numbers, std::string_view separator) {
  return fmt::format("{}", fmt::join(numbers, separator));
}

std::string shape_text(std::span<const i64> shape) { return "[" + join_numbers(shape) + "]"; }

std::string shape_text(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

}  // namespace kirsch::core
