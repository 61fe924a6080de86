#include "winograd/transforms.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace kirsch::core {
namespace {

// The last point is infinity. The usual choice for six is 1 and 2; these have under half its error, and are
// short enough in binary that every entry of the input's and the output's matrix is an exact f32.
constexpr std::array four_points = {0.0, 1.0, -1.0};
constexpr std::array six_points = {0.0, 0.6875, -0.6875, 1.5, -1.5};

// The coefficients, from the constant up, of the product of (x - p) over all points but number `skipped`.
std::vector<double> polynomial_with_roots(const std::vector<double>& points, std::size_t skipped) {
  std::vector<double> coefficients(points.size() + 1);
  coefficients[0] = 1;
  for (std::size_t root = 0; root < points.size(); ++root) {
    for (std::size_t power = points.size() + 1; root != skipped && power-- > 0;)
      coefficients[power] = (power > 0 ? coefficients[power - 1] : 0) - (points[root] * coefficients[power]);
  }
  return coefficients;
}

struct Weighted {
  double factor = 0;
  NodeId value = no_node;
};

// It starts from a term that needs no multiply, if there is one.
NodeId add_up(NodeBuilder& nodes, std::vector<Weighted> terms) {
  std::erase_if(terms, [](Weighted term) { return term.factor == 0; });
  std::ranges::stable_partition(terms, [](Weighted term) { return term.factor == 1; });
  NodeId sum = no_node;
  for (const auto [factor, value] : terms) {
    const DType type = nodes[value].type;
    if (sum == no_node) {
      sum = factor == 1 ? value : nodes.apply(Op::Multiply, type, value, nodes.constant(factor, type));
    } else if (std::abs(factor) == 1) {
      sum = nodes.apply(factor > 0 ? Op::Add : Op::Subtract, type, sum, value);
    } else {
      sum = nodes.apply(Op::MultiplyAdd, type, value, nodes.constant(factor, type), sum);
    }
  }
  return sum;
}

// The rows for p and -p have the same even half and the same odd half, but for their scales.
std::vector<Weighted> halves_of_row(NodeBuilder& nodes, const std::vector<double>& row,
                                    const std::vector<NodeId>& values) {
  std::vector<Weighted> halves;
  for (std::size_t parity = 0; parity < 2; ++parity) {
    std::vector<Weighted> terms;
    for (std::size_t column = parity; column < row.size(); column += 2) {
      if (row[column] != 0) terms.push_back({row[column], values[column]});
    }
    if (terms.empty()) continue;
    const double scale = terms.back().factor;
    for (Weighted& term : terms) term.factor /= scale;
    halves.push_back({scale, add_up(nodes, terms)});
  }
  return halves;
}

// A row needs only the sum or the difference of the values for p and -p.
std::vector<Weighted> pairs_of_row(NodeBuilder& nodes, const std::vector<double>& row,
                                   const std::vector<NodeId>& values) {
  std::vector<Weighted> terms = {{row.front(), values.front()}, {row.back(), values.back()}};
  for (std::size_t column = 1; column + 2 < row.size(); column += 2) {
    terms.push_back({row[column], add_up(nodes, {{1, values[column]},
                                                 {row[column + 1] / row[column], values[column + 1]}})});
  }
  return terms;
}

}  // namespace

Transforms derive_transforms(int results, int taps) {
  KIRSCH_CHECK(has_transforms(results, taps));
  const std::vector<double> points = results + taps == 5 ? std::vector(four_points.begin(), four_points.end())
                                                         : std::vector(six_points.begin(), six_points.end());
  Transforms transforms{.output = Matrix(results)};
  for (std::size_t number = 0; number <= points.size(); ++number) {
    // At infinity, a polynomial's value is its leading coefficient.
    const auto power = [&](int exponent, int count) {
      if (number < points.size()) return std::pow(points[number], exponent);
      return exponent == count - 1 ? 1.0 : 0.0;
    };
    double divisor = 1;
    for (std::size_t other = 0; number < points.size() && other < points.size(); ++other)
      divisor *= other == number ? 1 : points[number] - points[other];
    transforms.input.push_back(polynomial_with_roots(points, number));
    std::vector<double>& weights = transforms.weights.emplace_back();
    for (int tap = 0; tap < taps; ++tap) weights.push_back(power(tap, taps) / divisor);
    for (int result = 0; result < results; ++result)
      transforms.output[result].push_back(power(result, results));
  }
  return transforms;
}

std::vector<NodeId> multiply(NodeBuilder& nodes, const Matrix& matrix, Pairs pairs,
                             const std::vector<NodeId>& values) {
  std::vector<NodeId> results;
  for (const std::vector<double>& row : matrix)
    results.push_back(
        add_up(nodes, (pairs == Pairs::OfRows ? halves_of_row : pairs_of_row)(nodes, row, values)));
  return results;
}

}  // namespace kirsch::core
