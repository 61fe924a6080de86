#include "narrow/simplify_integers.h"

#include <algorithm>
#include <bit>

#include "graph/passes/new_tensors.h"
#include "graph/passes/rewriter.h"
#include "graph/passes/stage_facts.h"
#include "narrow/ranges.h"

namespace kirsch::core {
namespace {

// x / divisor is (x * multiplier) >> (16 + shift), for every x that is asked about.
struct Reciprocal {
  i64 multiplier = 0;
  int shift = 0;
};

std::optional<Reciprocal> reciprocal_of(i64 divisor, i64 most) {
  for (int shift = 0; shift < 16; ++shift) {
    const i64 scale = i64{1} << (16 + shift);
    const i64 multiplier = ceil_div(scale, divisor);
    // The multiplier's excess must never add up to one step of the quotient.
    if (multiplier <= UINT16_MAX && ((multiplier * divisor) - scale) * most < scale)
      return Reciprocal{multiplier, shift};
  }
  return std::nullopt;
}

class IntegerSimplifier {
 public:
  IntegerSimplifier(const Stage& stage, const Tensors& tensors, bool multiplies_to_divide)
      : multiplies_to_divide_(multiplies_to_divide),
        old_(stage),
        tensors_(tensors),
        ranges_(node_ranges(stage, tensors)),
        rewriter_(stage),
        nodes_(rewriter_.nodes()),
        has_check_(std::ranges::any_of(stage.formula.nodes, [&](const FormulaNode& node) {
          return node.op == Op::Require && ranges_[node.arguments[1]].low != 1;
        })) {}

  Stage run() && {
    rewriter_.run([&](NodeId id, const FormulaNode& node) { return simplify(id, node); });
    return std::move(rewriter_).finish();
  }

 private:
  NodeId simplify(NodeId id, const FormulaNode& node) {
    const FormulaNode& old = old_.formula.nodes[id];
    bool reads_data =
        node.op == Op::Require || node.op == Op::Reduced ||
        (node.op == Op::Read && tensors_[old_.inputs[node.immediate].tensor].role != Role::Counter);
    for (const NodeId argument : old.arguments) reads_data |= argument != no_node && reads_data_[argument];
    reads_data_.push_back(reads_data);
    if (const NodeId same = same_as_argument(old); same != no_node) return rewriter_.renamed(same);
    if (node.op == Op::Subscript) return with_offset_apart(old, node);
    if (is_float(node.type)) return no_node;
    // A constant's own value stays a read, so that equal layers stay equal.
    if (ranges_[id].is_point() && !reads_data)
      return nodes_.constant_bits(bits_of_number(ranges_[id].low, node.type), node.type);
    if (node.op == Op::Convert) return without_clip(old);
    const i64 divisor = divisor_of(node);
    if (divisor <= 0) return no_node;
    const NodeId index = divide_index(node, old.arguments[0], divisor);
    if (index != no_node || (node.op != Op::FloorDivide && node.op != Op::Modulo)) return index;
    return divide(node, ranges_[old.arguments[0]], divisor);
  }

  // The constant that a node gives the quotient or the remainder by, or 0.
  [[nodiscard]] i64 divisor_of(const FormulaNode& node) const {
    if (node.arguments[1] == no_node || !is_integer(node.type)) return 0;
    const FormulaNode& by = nodes_[node.arguments[1]];
    if (by.op != Op::Constant) return 0;
    const i64 number = to_integer(by.immediate, by.type);
    if (node.op == Op::FloorDivide || node.op == Op::Modulo) return number;
    if (number <= 0 || number >= INT32_MAX) return 0;
    if (node.op == Op::ShiftRight) return number < (8 * bytes_of(node.type)) - 1 ? i64{1} << number : 0;
    return node.op == Op::And && std::has_single_bit<u64>(number + 1) ? number + 1 : 0;
  }

  // A check that cannot fail, and a choice that always falls one way.
  [[nodiscard]] NodeId same_as_argument(const FormulaNode& node) const {
    const auto [a, b, c, d] = node.arguments;
    if (node.op == Op::Require) return ranges_[b].low == 1 ? a : no_node;
    if (has_check_) return no_node;
    if (node.op == Op::Select && ranges_[a].is_point()) return ranges_[a].low == 1 ? b : c;
    if ((node.op != Op::Minimum && node.op != Op::Maximum) || !is_integer(node.type)) return no_node;
    if (ranges_[a].high <= ranges_[b].low) return node.op == Op::Minimum ? a : b;
    if (ranges_[b].high <= ranges_[a].low) return node.op == Op::Minimum ? b : a;
    return no_node;
  }

  // i64(p + 1) becomes i64(p) + 1, and so an address's displacement.
  NodeId with_offset_apart(const FormulaNode& old, FormulaNode subscript) {
    const FormulaNode& sum = old_.formula.nodes[without_conversions(old_.formula, ranges_, old.arguments[0])];
    const auto [a, b, c, d] = sum.arguments;
    if (sum.op != Op::Add || old_.formula.nodes[b].op != Op::Constant || bytes_of(sum.type) == 8 ||
        !range_of_integers(Op::Add, ranges_[a], ranges_[b]).fits(sum.type))
      return no_node;
    subscript.arguments[0] = rewriter_.apply(Op::Add, nodes_.convert(rewriter_.renamed(a), DType::I64),
                                             static_cast<i64>(ranges_[b].low));
    return nodes_.add(subscript);
  }

  // A conversion from a float saturates by itself.
  NodeId without_clip(const FormulaNode& conversion) {
    if (!is_integer(conversion.type)) return no_node;
    const Range limits = range_of_type(conversion.type);
    NodeId value = conversion.arguments[0];
    for (;;) {
      const FormulaNode& node = old_.formula.nodes[value];
      if (!is_float(node.type) || (node.op != Op::Minimum && node.op != Op::Maximum)) break;
      const Range bound = ranges_[node.arguments[1]];
      if (node.op == Op::Minimum ? bound.low < limits.high : bound.high > limits.low) break;
      value = node.arguments[0];
    }
    return value == conversion.arguments[0] ? no_node
                                            : nodes_.convert(rewriter_.renamed(value), conversion.type);
  }

  // (2 * a + b) % 2 is b, if b < 2.
  NodeId divide_index(const FormulaNode& node, NodeId dividend, i64 divisor) {
    const FormulaNode& read = old_.formula.nodes[without_conversions(old_.formula, ranges_, dividend)];
    if (read.op != Op::Read) return no_node;
    const Use& use = old_.inputs[read.immediate];
    const Access& whole = use.accesses.empty() ? Access{} : use.accesses[0];
    if (tensors_[use.tensor].role != Role::Counter || !is_known(use, old_, tensors_)) return no_node;
    Access quotient{{}, floor_div(whole.offset, divisor)};
    for (const Term& term : whole.terms) {
      if (term.coefficient % divisor == 0) quotient.terms.push_back({term.index, term.coefficient / divisor});
    }
    const Access remainder = add_scaled(whole, quotient, -divisor);
    if (!ends_of(remainder, extents_of(old_.indices)).are_within(divisor)) return no_node;
    const Access& result = node.op == Op::Modulo || node.op == Op::And ? remainder : quotient;
    if (result.terms.empty())
      return nodes_.constant_bits(bits_of_integer(result.offset.fixed(), node.type), node.type);
    return rewriter_.read({use.tensor, {result}}, node.type);
  }

  NodeId divide(const FormulaNode& node, Range range, i64 divisor) {
    const NodeId value = node.arguments[0];
    if (std::has_single_bit<u64>(divisor)) {
      return node.op == Op::Modulo ? rewriter_.apply(Op::And, value, divisor - 1)
                                   : rewriter_.apply(Op::ShiftRight, value, std::countr_zero<u64>(divisor));
    }
    if (!multiplies_to_divide_ || !range.fits(DType::U16) || divisor > UINT16_MAX) return no_node;
    const std::optional<Reciprocal> reciprocal = reciprocal_of(divisor, static_cast<i64>(range.high));
    if (!reciprocal) return no_node;
    NodeId quotient =
        rewriter_.apply(Op::MultiplyHigh, nodes_.convert(value, DType::U16), reciprocal->multiplier);
    if (reciprocal->shift > 0) quotient = rewriter_.apply(Op::ShiftRight, quotient, reciprocal->shift);
    quotient = nodes_.convert(quotient, node.type);
    if (node.op == Op::FloorDivide) return quotient;
    return nodes_.apply(Op::Subtract, node.type, value, rewriter_.apply(Op::Multiply, quotient, divisor));
  }

  bool multiplies_to_divide_;
  const Stage& old_;
  const Tensors& tensors_;
  std::vector<Range> ranges_;
  std::vector<bool> reads_data_;
  Rewriter rewriter_;
  NodeBuilder& nodes_;
  bool has_check_;  // One that can fail must not be dropped with the value that it is part of.
};

Graph simplified(Graph graph, bool multiplies_to_divide) {
  for (Stage& stage : graph.stages) {
    const bool has_integers = std::ranges::any_of(
        stage.formula.nodes, [](const FormulaNode& node) { return is_integer(node.type); });
    if (!has_integers) continue;
    note_ranges(stage, graph.tensors);
    stage = IntegerSimplifier(stage, graph.tensors, multiplies_to_divide).run();
  }
  return graph;
}

}  // namespace

Graph settle_counters(Graph graph) {
  for (Stage& stage : graph.stages) {
    const Shape extents = extents_of(stage.indices);
    const auto settled = [&](const Use& use) -> std::optional<Use> {
      const std::optional<ValueFacts> values = graph.tensors[use.tensor].values;
      if (graph.tensors[use.tensor].role != Role::Counter || !values || !is_fixed(use.accesses[0], extents))
        return std::nullopt;
      const Ends ends = ends_of(use.accesses[0], extents);
      if (values->most >= no_bound || values->least <= -no_bound ||
          ends.extent() != values->most - values->least + 1)
        return std::nullopt;
      return Use{plain_counter(graph.tensors),
                 {{use.accesses[0].terms, use.accesses[0].offset - ends.first + values->least}}};
    };
    if (std::ranges::none_of(stage.inputs, [&](const Use& use) { return settled(use).has_value(); }))
      continue;
    Rewriter rewriter(stage);
    rewriter.run([&](NodeId /*id*/, const FormulaNode& node) {
      const std::optional<Use> use =
          node.op == Op::Read ? settled(stage.inputs[node.immediate]) : std::nullopt;
      return use ? rewriter.read(*use, node.type) : no_node;
    });
    stage = std::move(rewriter).finish();
  }
  return graph;
}

Graph simplify_integers(Graph graph) { return simplified(std::move(graph), false); }

Graph lower_divisions(Graph graph) { return simplified(std::move(graph), true); }

}  // namespace kirsch::core
