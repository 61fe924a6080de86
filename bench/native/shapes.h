#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "problem.h"

namespace bench {

struct ListedShape {
  std::string group;
  Shape shape;
};

// Reads three numbers as a matmul and seven as a convolution, with any separators. Throws on anything else.
Shape parse_shape(const std::string& text);

// The rows of shapes/SUITE.tsv.
std::vector<ListedShape> listed_shapes(const std::string& suite);

// New shapes of the suite, which depend on the seed alone.
std::vector<ListedShape> random_shapes(const std::string& suite, int count, std::uint64_t seed);

}  // namespace bench
