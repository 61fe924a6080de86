#pragma once

#include <vector>

#include "graph/formula.h"

// Winograd's F(m, r) gives m results of a correlation with r taps from m + r - 1 products:
//   results = output * ((weights * taps) . (input * data))
// The matrices are Toom and Cook's: evaluate two polynomials at some points, multiply, and interpolate.
namespace kirsch::core {

using Matrix = std::vector<std::vector<double>>;  // By rows.

struct Transforms {
  Matrix input;
  Matrix weights;
  Matrix output;
};

// There are points for 4 products and for 6. With more, the errors pass what a network's weights allow.
constexpr bool has_transforms(i64 results, i64 taps) {
  return results >= 2 && taps >= 2 && (results + taps == 5 || results + taps == 7);
}
Transforms derive_transforms(int results, int taps);

// The nodes of `matrix * values`. The points come in pairs, p and -p, which share their work: neighbouring
// rows of the first two matrices do, and neighbouring columns of the last.
enum class Pairs : std::uint8_t { OfRows, OfColumns };
std::vector<NodeId> multiply(NodeBuilder& nodes, const Matrix& matrix, Pairs pairs,
                             const std::vector<NodeId>& values);

}  // namespace kirsch::core
