#include "narrow/factor.h"

#include <algorithm>

#include "graph/passes/rewriter.h"
#include "graph/passes/stage_builder.h"
#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"

namespace kirsch::core {
namespace {

// A factor with more values than this for each element that it reads is an outer product.
constexpr double most_values_per_element = 16;

bool is_window(const Access& access, const Stage& stage, u64 summed) {
  Access taps;
  i64 least_step = no_bound;
  for (const Term& term : access.terms) {
    if (stage.indices[term.index].size == 1) continue;
    if (((summed >> term.index) & 1) != 0) {
      taps.terms.push_back(term);
    } else {
      least_step = std::min(least_step, std::abs(term.coefficient));
    }
  }
  return least_step < span_of(taps, typical_sizes(extents_of(stage.indices))).extent();
}

// Nothing if some read takes a window's indices apart.
std::optional<std::vector<Window>> windows_of(const Stage& value, u64 summed, const Tensors& tensors) {
  std::vector<Window> windows;
  for (const Use& use : value.inputs) {
    for (const Access& access : use.accesses) {
      if (tensors[use.tensor].role != Role::Counter && is_window(access, value, summed) &&
          std::ranges::count(windows, access.terms) == 0)
        windows.push_back(access.terms);
    }
  }
  for (const Use& use : value.inputs) {
    for (const Access& access : use.accesses) {
      const auto is_broken = [&](const Window& window) {
        return (indices_of(window) & indices_of(access.terms)) != 0 && access.terms != window;
      };
      if (std::ranges::any_of(windows, is_broken)) return std::nullopt;
    }
  }
  return windows;
}

class FactorFinder {
 public:
  FactorFinder(const Stage& stage, const Tensors& tensors)
      : stage_(stage),
        formula_(stage.formula),
        tensors_(tensors),
        level_(formula_.level_count() - 1),
        summed_(indices_of_level(stage, level_)),
        ranges_(node_ranges(stage, tensors)),
        indices_(indices_of_nodes(stage)) {}

  [[nodiscard]] std::optional<std::array<Multiplicands, 2>> find() const {
    const NodeId term = formula_.level(level_).term;
    const int bytes = bytes_of(formula_.nodes[term].type);
    const auto sum =
        std::ranges::find_if(formula_.nodes,
                             [&](const FormulaNode& node) {
                               return node.op == Op::Reduced && std::cmp_equal(node.immediate, level_);
                             }) -
        formula_.nodes.begin();
    if (sum < term || (bytes > 4 && !ranges_[sum].fits(DType::I32))) return std::nullopt;

    std::vector<NodeId> factors = factors_of(formula_, ranges_, term, bytes);
    if (factors.size() < 2) return std::nullopt;
    // Constants are multiplied at compile time.
    const auto known = std::ranges::stable_partition(
        factors, [&](NodeId id) { return !is_known(value_of(stage_, id), tensors_); });
    const auto cut = known.empty() || known.size() == factors.size() ? factors.end() - 1 : known.begin();
    std::array found = {ways_to_see({factors.begin(), cut}), ways_to_see({cut, factors.end()})};
    return found[0].empty() || found[1].empty() ? std::nullopt : std::optional(std::move(found));
  }

 private:
  [[nodiscard]] Multiplicands ways_to_see(const std::vector<NodeId>& factors) const {
    Multiplicands ways;
    add_way(factors, no_node, 1, ways);
    const FormulaNode& node = formula_.nodes[factors[0]];
    const auto [a, b, c, d] = node.arguments;
    if (factors.size() > 1 || (node.op != Op::Add && node.op != Op::Subtract) || !is_integer(node.type) ||
        !range_of_integers(node.op, ranges_[a], ranges_[b]).fits(node.type))
      return ways;
    if ((indices_[b] & summed_) == 0)
      add_way({without_conversions(formula_, ranges_, a)}, b, node.op == Op::Add ? 1 : -1, ways);
    if ((indices_[a] & summed_) == 0 && node.op == Op::Add)
      add_way({without_conversions(formula_, ranges_, b)}, a, 1, ways);
    return ways;
  }

  // A constant that has one value is that number here, so that padding has a known value too.
  [[nodiscard]] Stage product_of(const std::vector<NodeId>& factors) const {
    StageBuilder builder(value_of(stage_, factors[0]).indices);
    NodeBuilder& nodes = builder.nodes();
    NodeId product = no_node;
    for (const NodeId factor : factors) {
      const Stage part = value_of(stage_, factor);
      const std::vector<Range> ranges = node_ranges(part, tensors_);
      const NodeId value = nodes.convert(
          builder.import(part,
                         [&](NodeId id) {
                           const FormulaNode& node = part.formula.nodes[id];
                           const bool is_number = node.op == Op::Read && is_integer(node.type) &&
                                                  ranges[id].is_point() &&
                                                  varying_indices(part.inputs[node.immediate], part) == 0 &&
                                                  node.arguments[0] == no_node;
                           return is_number ? nodes.constant_bits(bits_of_number(ranges[id].low, node.type),
                                                                  node.type)
                                            : no_node;
                         })[0],
          DType::I32);
      product = product == no_node ? value : nodes.apply(Op::Multiply, DType::I32, product, value);
    }
    return value_of(builder.untidied(), product);
  }

  void add_way(const std::vector<NodeId>& factors, NodeId offset, int sign, Multiplicands& ways) const {
    Multiplicand way{product_of(factors), {1, 1}, offset, sign};
    for (const NodeId factor : factors)
      way.range = range_of_integers(Op::Multiply, way.range, ranges_[factor]);
    const Stage& value = way.value;
    std::optional<std::vector<Window>> windows = windows_of(value, summed_, tensors_);
    const bool is_checked = std::ranges::count(value.formula.nodes, Op::Require, &FormulaNode::op) != 0;
    if (!windows || is_checked || !way.range.is_within({-65535, 65535})) return;
    way.windows = *std::move(windows);
    way.is_known = is_known(value, tensors_);
    double largest = 1;
    for (int number = 0; number < std::ssize(value.inputs); ++number) {
      const Use& use = value.inputs[number];
      double points = point_count(value, varying_indices(use, value));
      for (const Access& access : use.accesses) points *= static_cast<double>(access.reach.typical() + 1);
      way.indices |= varying_indices(use, value);
      if (tensors_[use.tensor].role == Role::Counter) continue;
      way.source_bytes += points * bytes_of(tensors_[use.tensor].type);
      if (way.largest_read < 0 || points > largest)
        std::tie(way.largest_read, largest) = std::pair(number, points);
    }
    const FormulaNode& first = formula_.nodes[factors[0]];
    way.is_read = factors.size() == 1 && first.op == Op::Read && first.arguments[0] == no_node &&
                  is_integer(first.type);
    way.elements = point_count(value, way.indices);
    if (way.largest_read < 0 || way.elements > most_values_per_element * largest) return;
    for (const Window& window : way.windows)
      way.elements *=
          static_cast<double>(span_of({window}, typical_sizes(extents_of(value.indices))).extent()) /
          point_count(value, indices_of(window));
    ways.push_back(std::move(way));
  }

  const Stage& stage_;
  const Formula& formula_;
  const Tensors& tensors_;
  int level_;
  u64 summed_;
  std::vector<Range> ranges_;
  std::vector<u64> indices_;
};

}  // namespace

std::optional<std::array<Multiplicands, 2>> multiplicands_of(const Stage& stage, const Tensors& tensors) {
  const Formula& formula = stage.formula;
  if (!formula.reduction) return std::nullopt;
  const auto [combine, term] = formula.level(formula.level_count() - 1);
  if (combine != Op::Add || !is_integer(formula.nodes[term].type)) return std::nullopt;
  return FactorFinder(stage, tensors).find();
}

u64 indices_of(const Window& window) {
  u64 indices = 0;
  for (const Term& term : window) indices |= u64{1} << term.index;
  return indices;
}

}  // namespace kirsch::core
