#include "narrow/ranges.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"

namespace kirsch::core {
namespace {

constexpr int exactly = 16;

Number bound_of(i64 bound) { return std::abs(bound) == no_bound ? static_cast<Number>(bound) * 4 : bound; }

Range range_of_read(const Use& use, DType type, const Stage& stage, const Tensors& tensors) {
  const TensorInfo& tensor = tensors[use.tensor];
  Range range = range_of_type(type);
  if (use.words) return range;
  if (tensor.values) {
    range = {bound_of(tensor.values->least), bound_of(tensor.values->most)};
  } else if (tensor.role == Role::Counter) {
    const Ends ends = ends_of(use.accesses[0], extents_of(stage.indices));
    range = {bound_of(ends.first.least()), bound_of(ends.last.most())};
  }
  if (use.fill) range = hull(range, {number_of_bits(*use.fill, type), number_of_bits(*use.fill, type)});
  return range.low <= range.high && range.fits(type) ? range : range_of_type(type);
}

// What a float is if it is not NaN. A `clip` says nothing more.
Range unless_nan(const Formula& formula, const std::vector<Range>& ranges, NodeId id, int depth = 4) {
  const FormulaNode& node = formula.nodes[id];
  if (depth == 0 || std::isfinite(ranges[id].low) || node.op < Op::Minimum || node.op > Op::Trunc)
    return ranges[id];
  const Range a = unless_nan(formula, ranges, node.arguments[0], depth - 1);
  if (node.op >= Op::Floor) return {std::floor(a.low), std::ceil(a.high)};
  const Range b = unless_nan(formula, ranges, node.arguments[1], depth - 1);
  if (node.op == Op::Minimum) return {std::min(a.low, b.low), std::min(a.high, b.high)};
  return node.op == Op::Maximum ? Range{std::max(a.low, b.low), std::max(a.high, b.high)} : ranges[id];
}

Range range_of_truncation(Range real, DType type) {
  const Range limits = range_of_type(type);
  return hull({std::clamp(std::trunc(real.low), limits.low, limits.high),
               std::clamp(std::trunc(real.high), limits.low, limits.high)},
              {0, 0});
}

// The totals of a constant factor, if a sum over `indices` reads no element twice.
std::optional<Range> totals_of(const FormulaNode& factor, u64 indices, const Stage& stage,
                               const Tensors& tensors) {
  if (factor.op != Op::Read || factor.arguments[0] != no_node) return std::nullopt;
  const Use& use = stage.inputs[factor.immediate];
  const TensorInfo& tensor = tensors[use.tensor];
  const auto is_one_index = [&](const Access& access) {
    return std::ranges::count_if(access.terms,
                                 [&](Term term) { return ((indices >> term.index) & 1) != 0; }) <= 1;
  };
  if (tensor.role != Role::Constant || !tensor.values || use.fill ||
      !std::isfinite(tensor.values->positive_total) || !std::ranges::all_of(use.accesses, is_one_index))
    return std::nullopt;
  return Range{tensor.values->negative_total, tensor.values->positive_total};
}

// The least and the most that the products of two sets' elements add up to, from the sums of each sign.
Range product_of_totals(Range a, Range b) {
  return {(a.low * b.high) + (a.high * b.low), (a.low * b.low) + (a.high * b.high)};
}

// A filter's taps add up to far less than their count times the largest.
Range range_of_sum(const Stage& stage, const Tensors& tensors, const std::vector<Range>& ranges, int level) {
  const u64 reduced = indices_of_level(stage, level);
  u64 left = reduced;
  Range totals{0, 1};
  Range others{1, 1};
  for (const NodeId factor : factors_of(stage.formula, ranges, stage.formula.level(level).term, exactly)) {
    const FormulaNode& node = stage.formula.nodes[factor];
    const std::optional<Range> own = totals_of(node, reduced, stage, tensors);
    const u64 indices = own ? varying_indices(stage.inputs[node.immediate], stage) & reduced : 0;
    if (own && indices != 0 && (indices & ~left) == 0) {
      totals = product_of_totals(totals, *own);
      left &= ~indices;
    } else {
      others = range_of_integers(Op::Multiply, others, ranges[factor]);
    }
  }
  Number count = 1;
  for (const int index : indices_in(left)) count *= bound_of(stage.indices[index].size.most());
  const Range sum = product_of_totals(totals, hull(others, {0, 0}));
  return {count * sum.low, count * sum.high};
}

Range range_of_reduction(const FormulaNode& node, const Stage& stage, const Tensors& tensors,
                         const std::vector<Range>& ranges) {
  const auto level = static_cast<int>(node.immediate);
  const auto [combine, term] = stage.formula.level(level);
  if (is_float(node.type) || term >= std::ssize(ranges)) return range_of_type(node.type);
  const bool may_be_empty = std::ranges::any_of(indices_in(indices_of_level(stage, level)), [&](int index) {
    return stage.indices[index].size.least() <= 0;
  });
  if ((combine == Op::Minimum || combine == Op::Maximum) && !may_be_empty) return ranges[term];
  if (combine != Op::Add) return range_of_type(node.type);
  const Range sum = range_of_sum(stage, tensors, ranges, level);
  return sum.fits(node.type) ? sum : range_of_type(node.type);
}

Range range_of_next(const Stage& stage, const Tensors& tensors, const std::vector<Range>& ranges) {
  const FormulaNode& node = stage.formula.nodes[ranges.size()];
  std::array<Range, 3> arguments{};
  for (std::size_t n = 0; n < arguments.size() && node.arguments.at(n) != no_node; ++n)
    arguments.at(n) = ranges[node.arguments.at(n)];
  const DType from = node.arguments[0] == no_node ? node.type : stage.formula.nodes[node.arguments[0]].type;
  if (node.op == Op::Read) return range_of_read(stage.inputs[node.immediate], node.type, stage, tensors);
  if (node.op == Op::Reduced) return range_of_reduction(node, stage, tensors, ranges);
  if (node.op == Op::MultiplyHigh) return {0, std::floor(arguments[0].high * arguments[1].high / 65536)};
  if (node.op >= Op::Dot && node.op <= Op::WidenBytes) return range_of_type(node.type);
  if (node.op == Op::Convert && is_float(from) && is_integer(node.type))
    return range_of_truncation(unless_nan(stage.formula, ranges, node.arguments[0]), node.type);
  // Floats matter here only on their way to an integer.
  if (is_float(node.type) && node.op != Op::Constant) return range_of_type(node.type);
  return range_of_node(node, from, arguments);
}

void add_factors(const Formula& formula, const std::vector<Range>& ranges, NodeId id, int bytes,
                 std::vector<NodeId>& factors) {
  constexpr std::size_t most_factors = 16;
  id = without_conversions(formula, ranges, id);
  const FormulaNode& node = formula.nodes[id];
  const auto [a, b, c, d] = node.arguments;
  const bool keeps_low_bytes = is_integer(node.type) && bytes_of(node.type) >= bytes;
  if (node.op == Op::Convert && keeps_low_bytes && is_integer(formula.nodes[a].type))
    return add_factors(formula, ranges, a, bytes, factors);
  const bool is_product =
      node.op == Op::Multiply && is_integer(node.type) &&
      (keeps_low_bytes || range_of_integers(Op::Multiply, ranges[a], ranges[b]).fits(node.type));
  if (!is_product || factors.size() >= most_factors) return factors.push_back(id);
  // A product counts too, which bounds the depth.
  factors.push_back(no_node);
  add_factors(formula, ranges, a, bytes, factors);
  add_factors(formula, ranges, b, bytes, factors);
}

}  // namespace

std::vector<Range> node_ranges(const Stage& stage, const Tensors& tensors) {
  std::vector<Range> ranges;
  while (ranges.size() < stage.formula.nodes.size()) ranges.push_back(range_of_next(stage, tensors, ranges));
  return ranges;
}

void note_ranges(const Stage& stage, Tensors& tensors) {
  if (std::ranges::none_of(stage.outputs,
                           [&](const Use& use) { return is_integer(tensors[use.tensor].type); }))
    return;
  const std::vector<Range> ranges = node_ranges(stage, tensors);
  for (std::size_t number = 0; number < stage.outputs.size(); ++number) {
    TensorInfo& tensor = tensors[stage.outputs[number].tensor];
    const Range range = ranges[stage.formula.results[number]];
    if (is_integer(tensor.type) && !tensor.values && range.is_within({-0x1p62L, 0x1p62L}))
      tensor.values = {static_cast<i64>(range.low), static_cast<i64>(range.high)};
  }
}

std::vector<NodeId> factors_of(const Formula& formula, const std::vector<Range>& ranges, NodeId product,
                               int bytes) {
  std::vector<NodeId> factors;
  add_factors(formula, ranges, product, bytes, factors);
  std::erase(factors, no_node);
  return factors;
}

NodeId without_conversions(const Formula& formula, const std::vector<Range>& ranges, NodeId id) {
  for (;;) {
    const FormulaNode& node = formula.nodes[id];
    const NodeId from = node.arguments[0];
    if (node.op != Op::Convert || !is_integer(node.type) || !is_integer(formula.nodes[from].type) ||
        !ranges[from].fits(node.type))
      return id;
    id = from;
  }
}

std::optional<DType> integer_type_for(Range range, int bytes) {
  constexpr std::array types = {DType::U8,  DType::I8,  DType::U16, DType::I16,
                                DType::I32, DType::U32, DType::I64, DType::U64};
  const auto* found =
      std::ranges::find_if(types, [&](DType type) { return bytes_of(type) == bytes && range.fits(type); });
  return found == types.end() ? std::nullopt : std::optional(*found);
}

DType smallest_type_for(Range range) {
  for (int bytes = 1;; bytes *= 2) {
    if (const std::optional<DType> type = integer_type_for(range, bytes)) return *type;
    KIRSCH_CHECK(bytes < 8);
  }
}

}  // namespace kirsch::core
