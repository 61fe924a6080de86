#include "winograd/convolution.h"

#include <algorithm>
#include <bit>

#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"
#include "sweep/regions.h"
#include "winograd/transforms.h"

namespace kirsch::core {
namespace {

constexpr int most_results = 5;
// Each result of a tile has a copy of the epilogue.
constexpr std::size_t most_epilogue_nodes = 256;
// A transform's arithmetic, loads and stores, for each of its products and each of its dimensions.
constexpr double transform_operations = 5;
// A way must take at most this share of the direct sum's operations to be worth a search.
constexpr double most_work_share = 0.85;

int dimensions_with(const Use& use, int index) {
  return static_cast<int>(std::ranges::count_if(
      use.accesses, [&](const Access& access) { return access.coefficient_of(index) != 0; }));
}

std::vector<Window> windows_of(const Stage& stage, const Use& data, const Use& weights,
                               const Tensors& tensors) {
  std::vector<Window> windows;
  for (int d = 0; d < std::ssize(data.accesses); ++d) {
    const SmallVector<Term, 2>& terms = data.accesses[d].terms;
    if (terms.size() != 2 || terms[0].coefficient != 1 || std::abs(terms[1].coefficient) != 1) continue;
    const Window window{terms[0].index, terms[1].index, d};
    const Size taps = stage.indices[window.tap].size;
    if (stage.indices[window.position].is_reduction || !stage.indices[window.tap].is_reduction ||
        !taps.is_fixed() || taps.fixed() < 2 || taps.fixed() > most_results)
      continue;
    if (dimensions_with(data, window.position) == 1 && dimensions_with(data, window.tap) == 1 &&
        dimensions_with(weights, window.position) == 0 && can_shift(stage, window.position, tensors) &&
        can_shift(stage, window.tap, tensors))
      windows.push_back(window);
  }
  std::ranges::sort(windows, {}, &Window::position);
  return windows;
}

WinogradWork work_of(const Stage& stage, const Convolution& convolution, const WinogradTiles& tiles,
                     const Tensors& tensors) {
  const Use& weights = stage.inputs[convolution.weights];
  double products = point_count(stage, ~u64{0});
  double data = elements_read(stage.inputs[convolution.data], stage, tensors);
  double sums = point_count(stage, ~indices_of_level(stage, 0));
  double weight_count = point_count(stage, varying_indices(weights, stage));
  for (const auto [position, results] : tiles) {
    const int tap = std::ranges::find(convolution.windows, position, &Window::position)->tap;
    const auto taps = static_cast<double>(stage.indices[tap].size.fixed());
    const i64 extent = typical_extent(stage.indices[position].size);
    const double points = results + taps - 1;
    const double growth =
        points * static_cast<double>(ceil_div(extent, i64{results})) / static_cast<double>(extent);
    products *= growth / taps;
    data *= growth;
    sums *= growth;
    weight_count *= points / taps;
  }
  const double transformed = data + sums + (is_known(weights, stage, tensors) ? 0 : weight_count);
  return {tiles, products + (transform_operations * static_cast<double>(tiles.size()) * transformed),
          weight_count};
}

}  // namespace

std::optional<Convolution> find_convolution(const Stage& stage, const Tensors& tensors) {
  const Formula& formula = stage.formula;
  if (!is_plain_sum(stage)) return std::nullopt;
  const FormulaNode& term = formula.nodes[formula.reduction->term];
  if (term.op != Op::Multiply || !is_float(term.type)) return std::nullopt;
  const FormulaNode& left = formula.nodes[term.arguments[0]];
  const FormulaNode& right = formula.nodes[term.arguments[1]];
  const auto is_plain_read = [&](const FormulaNode& node) {
    return node.op == Op::Read && node.arguments[0] == no_node &&
           std::ssize(stage.inputs[node.immediate].accesses) + 2 <= max_rank;
  };
  if (!is_plain_read(left) || !is_plain_read(right) || formula.nodes.size() > most_epilogue_nodes ||
      std::ssize(stage.indices) + 2 > max_rank || std::ranges::count(stage.indices, 0, &IndexInfo::size) != 0)
    return std::nullopt;
  for (const auto& [data, weights] :
       {std::pair(left.immediate, right.immediate), std::pair(right.immediate, left.immediate)}) {
    std::vector<Window> windows = windows_of(stage, stage.inputs[data], stage.inputs[weights], tensors);
    // Those stages have rewrites of their own.
    if (!windows.empty() && !touches_narrow_numbers(stage, tensors) && !has_conditions(stage, tensors))
      return Convolution{static_cast<int>(data), static_cast<int>(weights), std::move(windows)};
  }
  return std::nullopt;
}

const char* why_not_winograd(const Graph& graph, const WinogradTiles& tiles) {
  if (!graph.is_fast)
    return "it changes the algorithm, so it needs math=\"fast\", and a convolution that has taken no other "
           "step";
  if (graph.stages.size() != 1) return "it takes one stage; pipeline these first";
  const Stage& stage = graph.stages[0];
  if (stage.formula.nodes.size() > most_epilogue_nodes) return "it takes a formula of at most 256 operations";
  if (std::ssize(stage.indices) + 2 > max_rank) return "it takes a statement of at most 30 indices";
  const std::optional<Convolution> convolution = find_convolution(stage, graph.tensors);
  if (!convolution)
    return "it takes an f32 or f64 sum of x[i + r] * w[r], of 2 to 5 taps, with no condition on its indices";
  if (tiles.empty() || tiles.size() > 2) return "it takes one or two indices, as in winograd(h=4, w=4)";
  for (const auto [position, results] : tiles) {
    const auto window = std::ranges::find(convolution->windows, position, &Window::position);
    if (window == convolution->windows.end())
      return "each index must be one along which a window of 2 to 5 taps slides in steps of 1";
    if (!has_transforms(results, stage.indices[window->tap].size.fixed()))
      return "each size and its window's taps must add up to 5 or 7, as 2 or 4 does with 3 taps";
  }
  return nullptr;
}

std::vector<WinogradWork> ways_that_save_work(const Stage& stage, const Tensors& tensors) {
  const std::optional<Convolution> convolution = find_convolution(stage, tensors);
  if (!convolution) return {};
  std::vector<WinogradTile> tiles;
  for (const Window& window : convolution->windows) {
    for (int results = most_results; results > 1; --results) {
      if (has_transforms(results, stage.indices[window.tap].size.fixed()))
        tiles.push_back({window.position, results});
    }
  }
  std::vector<WinogradWork> ways;
  for (const WinogradTile inner : tiles) {
    ways.push_back(work_of(stage, *convolution, {inner}, tensors));
    for (const WinogradTile outer : tiles) {
      if (outer.position < inner.position)
        ways.push_back(work_of(stage, *convolution, {outer, inner}, tensors));
    }
  }
  const double direct = point_count(stage, ~u64{0});
  std::erase_if(ways, [&](const WinogradWork& way) { return way.operations > most_work_share * direct; });
  return ways;
}

}  // namespace kirsch::core
