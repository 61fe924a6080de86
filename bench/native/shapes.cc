#include "shapes.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <fstream>
#include <random>
#include <sstream>
#include <stdexcept>

namespace bench {
namespace {

// The standard's distributions differ between libraries; its engines do not.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  std::int64_t pick(std::initializer_list<std::int64_t> values) {
    return values.begin()[engine_() % values.size()];
  }

  // Uniform in the logarithm, and half of the time rounded up to a multiple of 16, as real sizes often are.
  std::int64_t extent(double low, double high) {
    const auto value = std::llround(low * std::pow(high / low, static_cast<double>(engine_()) * 0x1p-64));
    return value > 16 && pick({0, 1}) == 1 ? (value + 15) / 16 * 16 : value;
  }

 private:
  std::mt19937_64 engine_;
};

Shape draw_matmul(Dice& dice) {
  while (true) {
    const Matmul p{dice.extent(4, 4096), dice.extent(4, 4096), dice.extent(4, 4096)};
    if (p.m * p.k * p.n <= 2'000'000'000) return p;
  }
}

Shape draw_conv(Dice& dice) {
  while (true) {
    Conv p{dice.extent(3, 1024),
           dice.extent(7, 128),
           dice.extent(16, 1024),
           dice.pick({1, 1, 3, 3, 3, 5}),
           dice.pick({1, 1, 2}),
           0,
           1};
    p.pad = p.kernel / 2;
    if (p.kernel > 1 && dice.pick({0, 0, 1}) == 1) p.groups = p.channels = p.filters;
    const std::int64_t side = p.output_size() * p.kernel;
    if (side * side * p.filters * (p.channels / p.groups) <= 500'000'000) return p;
  }
}

}  // namespace

Shape parse_shape(const std::string& text) {
  std::string spaced = text;
  std::ranges::replace_if(spaced, [](char c) { return c == 'x' || c == ','; }, ' ');
  std::istringstream stream(spaced);
  std::vector<std::int64_t> n;
  for (std::int64_t value = 0; stream >> value;) n.push_back(value);
  if (stream.eof() && n.size() == 3 && std::ranges::min(n) > 0) return Matmul{n[0], n[1], n[2]};
  if (stream.eof() && n.size() == 7 && std::min({n[0], n[1], n[2], n[3], n[4], n[5] + 1, n[6]}) > 0) {
    const Conv p{n[0], n[1], n[2], n[3], n[4], n[5], n[6]};
    if (p.channels % p.groups == 0 && p.filters % p.groups == 0 && p.kernel <= p.size + 2 * p.pad) return p;
  }
  throw std::invalid_argument("'" + text +
                              "' is neither a matmul, MxKxN, nor a convolution, "
                              "CHANNELSxSIZExFILTERSxKERNELxSTRIDExPADxGROUPS");
}

std::vector<ListedShape> listed_shapes(const std::string& suite) {
  const std::string path = KIRSCH_SHAPES "/" + suite + ".tsv";
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::vector<ListedShape> shapes;
  for (std::string line; std::getline(file, line);) {
    if (line.empty() || line.starts_with('#') || line.starts_with("group\t")) continue;
    const std::size_t tab = line.find('\t');
    shapes.push_back({line.substr(0, tab), parse_shape(line.substr(tab + 1))});
  }
  return shapes;
}

std::vector<ListedShape> random_shapes(const std::string& suite, int count, std::uint64_t seed) {
  Dice dice(seed);
  std::vector<ListedShape> shapes;
  for (int i = 0; i < count; ++i)
    shapes.push_back({"random", suite == "conv" ? draw_conv(dice) : draw_matmul(dice)});
  return shapes;
}

}  // namespace bench
