#include "fit/problems.h"

#include <fmt/ranges.h>
#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <random>

#include "front/kir.h"

namespace kirsch::core {
namespace {

// Multiply-adds, and the bytes of all tensors. The upper limits keep a problem's timing to seconds.
constexpr double least_points = 2e4;
constexpr double most_points = 8e8;
constexpr double most_bytes = 96e6;
constexpr double least_large_bytes = 12e6;
// All of a problem's schedules are held at once, each with its own packed constant.
constexpr double constant_weight = 6;

class Drawer {
 public:
  explicit Drawer(u64 seed) : engine_(seed) {}

  std::string draw(ProblemKind kind) {
    for (;;) {
      points_ = bytes_ = 0;
      type_ = chance(0.15) ? "f64" : "f32";
      std::string source = draw_any(kind);
      if (kind == ProblemKind::Large && bytes_ < least_large_bytes) continue;
      if (points_ >= least_points && points_ * element_bytes() / 4 <= most_points && bytes_ <= most_bytes)
        return source;
    }
  }

  bool chance(double probability) { return fraction() < probability; }

 private:
  using Extents = std::map<char, i64>;

  double fraction() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[engine_() % choices.size()];
  }
  [[nodiscard]] double element_bytes() const { return type_ == "f64" ? 8 : 4; }

  // Real sizes are as often round as not.
  i64 size(double low, double high) {
    const auto any = static_cast<i64>(low * std::pow(high / low, fraction()));
    const double style = fraction();
    return style < 0.25              ? static_cast<i64>(std::bit_floor<u64>(any * 3 / 2))
           : style < 0.5 && any > 16 ? round_up(any, 16)
                                     : any;
  }

  std::string declare(std::string_view role, std::string_view name, const std::vector<i64>& shape) {
    double elements = 1;
    for (const i64 extent : shape) elements *= static_cast<double>(extent);
    bytes_ += elements * element_bytes() * (role == "const" ? constant_weight : 1);
    return fmt::format("{} {}: {}[{}]\n", role, name, type_, fmt::join(shape, ", "));
  }

  static std::vector<i64> shape_of(std::string_view letters, const Extents& extents) {
    std::vector<i64> shape;
    for (const char letter : letters) shape.push_back(extents.at(letter));
    return shape;
  }

  // y[result] = combine[the other letters](term), where `term` names the inputs' elements {0} and {1}.
  std::string formula(const Extents& extents, const std::vector<std::string>& inputs, std::string_view result,
                      std::string_view combine, std::string_view term, std::string_view last_role = "input") {
    std::string text;
    std::array<std::string, 2> reads;
    for (std::size_t number = 0; number < inputs.size(); ++number) {
      const std::string name = fmt::format("x{}", number);
      text +=
          declare(number + 1 == inputs.size() ? last_role : "input", name, shape_of(inputs[number], extents));
      reads.at(number) = fmt::format("{}[{}]", name, fmt::join(inputs[number], ", "));
    }
    declare("output", "y", shape_of(result, extents));
    std::string reduced;
    points_ = 1;
    for (const auto& [letter, extent] : extents) {
      points_ *= static_cast<double>(extent);
      if (result.find(letter) == std::string_view::npos) reduced += letter;
    }
    std::string value = fmt::format(fmt::runtime(term), reads[0], reads[1]);
    if (!reduced.empty()) value = fmt::format("{}[{}]({})", combine, fmt::join(reduced, ", "), value);
    return text + fmt::format("output y[{}] = {}\n", fmt::join(result, ", "), value);
  }

  std::string matmul() {
    const double low = pick({1.0, 8.0, 64.0, 200.0});
    Extents extents;
    // A thin product of large matrices waits for memory.
    const char thin = chance(0.25) ? pick({'m', 'k', 'n'}) : '\0';
    for (const char letter : {'m', 'k', 'n'})
      extents[letter] = thin == '\0'     ? size(std::max(low, letter == 'm' ? 1.0 : 3.0), 4096)
                        : letter == thin ? size(letter == 'k' ? 4 : 1, 48)
                                         : size(1024, 5000);
    const std::vector<std::string> inputs = {chance(0.12) ? "km" : "mk", chance(0.2) ? "nk" : "kn"};
    return formula(extents, inputs, "mn", "sum", "{0} * {1}", chance(0.25) ? "const" : "input");
  }

  std::string convolution() {
    const bool is_depthwise = chance(0.2);
    const i64 side = size(7, 160);
    const i64 channels = chance(0.1) && !is_depthwise ? 3 : size(16, 1024);
    const i64 filters = is_depthwise ? 1 : size(16, 1024);
    const i64 taps = is_depthwise ? pick({3, 3, 5}) : pick({1, 1, 3, 3, 3, 5, 7});
    const i64 stride = pick({1, 1, 2});
    const i64 results = ceil_div(side, stride);
    points_ = static_cast<double>(results * results * taps * taps * channels * filters);
    declare("output", "y", {results, results, is_depthwise ? channels : filters});
    std::string text = declare("input", "x", {side, side, channels});
    text += is_depthwise ? declare("const", "w", {taps, taps, channels})
                         : declare("const", "w", {taps, taps, channels, filters});
    return text + fmt::format(
                      "output y[h < {0}, v < {0}, {1}] = sum[{2}](pad(x[{3} * h + r - {4}, {3} * v + s - "
                      "{4}, c], 0) * w[{5}])\n",
                      results, is_depthwise ? "c" : "f", is_depthwise ? "r, s" : "r, s, c", stride, taps / 2,
                      is_depthwise ? "r, s, c" : "r, s, c, f");
  }

  std::string shuffled(std::string letters) {
    for (std::size_t left = letters.size(); left > 1; --left)
      std::swap(letters[left - 1], letters[engine_() % left]);
    return letters;
  }

  std::string einsum() {
    const std::string batch = pick({"", "", "b"});
    const std::string rows = pick({"i", "ij"});
    const std::string columns = pick({"m", "mn"});
    const std::string reduced = pick({"k", "k", "kl"});
    Extents extents;
    for (const char letter : batch + rows + columns + reduced) extents[letter] = size(6, 200);
    const std::vector<std::string> inputs = {batch + shuffled(rows + reduced),
                                             batch + shuffled(columns + reduced)};
    return formula(extents, inputs, batch + shuffled(rows + columns), "sum", "{0} * {1}");
  }

  std::string permutation() {
    const std::string result = pick({"ij", "ijk", "ijkl"});
    Extents extents;
    for (const char letter : result)
      extents[letter] = size(8, std::pow(2e8, 1.0 / static_cast<double>(result.size())));
    return formula(extents, {shuffled(result)}, result, "", "{0}");
  }

  std::string large() {
    if (chance(0.2)) return permutation();
    const std::string rows = pick({"i", "ij", "hij"});
    const std::string columns = pick({"m", "m", "mn", "mno"});
    const std::string reduced = pick({"k", "k", "kl"});
    Extents extents;
    for (const std::string& role : {rows, columns, reduced}) {
      const double most = std::pow(role == rows ? 1e6 : 8e3, 1.0 / static_cast<double>(role.size()));
      for (const char letter : role) extents[letter] = size(role.size() == 1 ? 4 : 8, most);
    }
    const std::vector<std::string> inputs = {shuffled(rows + reduced), shuffled(columns + reduced)};
    return formula(extents, inputs, shuffled(rows + columns), "sum", "{0} * {1}");
  }

  std::string reduction() {
    const auto [read, result] = pick<std::pair<std::string, std::string>>(
        {{"ij", "i"}, {"ij", "j"}, {"ijk", "ik"}, {"ijk", "j"}, {"ijk", "ij"}, {"ijk", "k"}});
    Extents extents;
    for (const char letter : read) extents[letter] = size(8, read.size() == 2 ? 16384 : 600);
    const auto [combine, term] = pick<std::pair<const char*, const char*>>(
        {{"sum", "{0}"}, {"max", "{0}"}, {"sum", "{0} * {0}"}, {"sum", "exp({0})"}});
    if (chance(0.25))
      return formula(extents, {read, chance(0.5) ? read : read.substr(1)}, result, "sum", "{0} * {1}");
    return formula(extents, {read}, result, combine, term);
  }

  std::string elementwise() {
    const std::string result = pick({"ij", "ij", "ijk"});
    Extents extents;
    for (const char letter : result) extents[letter] = size(16, result.size() == 2 ? 8192 : 400);
    if (chance(0.5)) return formula(extents, {shuffled(result)}, result, "", "{0}");
    const std::vector<std::string> inputs = {result, chance(0.5) ? result.substr(1) : shuffled(result)};
    return formula(extents, inputs, result, "",
                   pick({"{0} + {1}", "tanh({0}) * {1}", "sqrt({0} * {0} + {1} * {1})"}));
  }

  // A softmax or a normalisation of rows, which may be those of a matmul.
  std::string stages() {
    const i64 rows = size(16, 8192);
    const i64 columns = size(32, 4096);
    const i64 depth = chance(0.4) ? size(16, 256) : 0;
    points_ = static_cast<double>(rows * columns * (depth + 16));
    declare("output", "y", {rows, columns});
    std::string text =
        depth == 0 ? declare("input", "x", {rows, columns}) : declare("input", "a", {rows, depth});
    if (depth != 0)
      text += declare("input", "b", {depth, columns}) + "let x[i, j] = sum[k](a[i, k] * b[k, j])\n";
    return text +
           (chance(0.5)
                ? "let top[i] = max[j](x[i, j])\nlet e[i, j] = exp(x[i, j] - top[i])\n"
                  "let total[i] = sum[j](e[i, j])\noutput y[i, j] = e[i, j] / total[i]\n"
                : "let norm[i] = rsqrt(1 + sum[j](x[i, j] * x[i, j]))\noutput y[i, j] = x[i, j] * norm[i]\n");
  }

  std::string draw_any(ProblemKind kind) {
    switch (kind) {
      case ProblemKind::Matmul:
        return matmul();
      case ProblemKind::Convolution:
        return convolution();
      case ProblemKind::Einsum:
        return einsum();
      case ProblemKind::Reduction:
        return reduction();
      case ProblemKind::Elementwise:
        return elementwise();
      case ProblemKind::Stages:
        return stages();
      case ProblemKind::Large:
        return large();
    }
    KIRSCH_UNREACHABLE();
  }

  std::mt19937_64 engine_;
  std::string type_;
  // Of the problem being drawn.
  double points_ = 0;
  double bytes_ = 0;
};

}  // namespace

FitProblem draw_problem(ProblemKind kind, u64 seed, int threads) {
  Drawer drawer(mix_hash(seed, static_cast<u64>(kind) << 56));
  const bool is_shared = drawer.chance(0.35);
  return {drawer.draw(kind), is_shared ? threads : 1};
}

Schedule start_of(const FitProblem& problem, const Target& target) {
  Graph graph = KirProgram(problem.source).elaborate();
  for (TensorInfo& tensor : graph.tensors) tensor.is_finite = tensor.role == Role::Constant;
  return unscheduled(std::move(graph), target, problem.threads);
}

}  // namespace kirsch::core
