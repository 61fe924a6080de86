#include "sweep/wide_steps.h"

#include <cmath>

#include "graph/passes/align.h"
#include "graph/passes/new_tensors.h"
#include "graph/passes/rewriter.h"
#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"
#include "sweep/recurrence.h"
#include "sweep/regions.h"

namespace kirsch::core {
namespace {

constexpr i64 least_width = 4;
constexpr i64 most_width = 8;
// A wide step computes its term once for each of its positions.
constexpr std::size_t most_term_nodes = 4;
// The eighth power of a factor within this ratio of 1 is far from overflow and underflow.
constexpr double most_factor = 256;

bool is_rounded(const FormulaNode& result) { return result.op == Op::Add && is_float(result.type); }

// Under math="strict", an add may be fused only into sums, and is not regrouped either.
bool may_regroup(const FormulaNode& result) {
  return result.op == Op::Minimum || result.op == Op::Maximum ||
         (result.op == Op::Add && result.fusing != Fusing::IntoSums);
}

Use last_result_of(const Stage& stage) {
  Use last = stage.outputs[0];
  last.accesses[dimension_along(last, stage.orders[0].index)].offset += stage.orders[0].is_backward ? 1 : -1;
  return last;
}

// The multiple of the last result that a node is.
std::optional<double> factor_of(const Stage& stage, NodeId id, Op combine) {
  const std::vector<FormulaNode>& nodes = stage.formula.nodes;
  const auto is_last = [&](NodeId read) {
    return nodes[read].op == Op::Read && stage.inputs[nodes[read].immediate] == last_result_of(stage);
  };
  if (is_last(id)) return 1;
  for (int side = 0;
       side < 2 && combine == Op::Add && nodes[id].op == Op::Multiply && is_float(nodes[id].type); ++side) {
    const FormulaNode& other = nodes[nodes[id].arguments.at(1 - side)];
    if (!is_last(nodes[id].arguments.at(side)) || other.op != Op::Constant) continue;
    const double factor = to_double(other.immediate, other.type);
    if (std::abs(factor) <= most_factor && std::abs(factor) >= 1 / most_factor) return factor;
  }
  return std::nullopt;
}

// With `value` for one index.
IndexValues with_index(const Stage& stage, int index, Access value) {
  IndexValues values = identity_values(stage.indices.size());
  values[index] = std::move(value);
  return values;
}

}  // namespace

std::optional<WideStep> WideStep::of(const Stage& stage, const Tensors& tensors, int vector_bytes) {
  const FormulaNode& result = stage.formula.nodes[stage.formula.results[0]];
  const int tensor = stage.outputs[0].tensor;
  if (!may_regroup(result) || stage.outputs.size() != 1 || stage.formula.reduction ||
      !can_shift(stage, stage.orders[0].index, tensors) ||
      std::ranges::count(stage.inputs, tensor, &Use::tensor) != 1)
    return std::nullopt;
  // A window's work grows with its length, so that is one vector's. Prefixes wait for a shuffle at each step.
  const i64 width = is_rounded(result)
                        ? most_width
                        : std::clamp<i64>(vector_bytes / bytes_of(result.type), least_width, most_width);
  for (int side = 0; side < 2; ++side) {
    const std::optional<double> factor = factor_of(stage, result.arguments.at(side), result.op);
    Stage term = value_of(stage, result.arguments.at(1 - side));
    if (factor && term.formula.nodes.size() <= most_term_nodes &&
        std::ranges::none_of(term.formula.nodes, is_costly) &&
        std::ranges::count(term.inputs, tensor, &Use::tensor) == 0)
      return WideStep(stage, std::move(term), *factor, width);
  }
  return std::nullopt;
}

bool WideStep::needs_stored(const Stage& stage, NodeId term) {
  const FormulaNode& result = stage.formula.nodes[stage.formula.results[0]];
  if (!may_regroup(result) || (result.arguments[0] != term && result.arguments[1] != term)) return false;
  Stage unpadded = stage;
  for (Use& read : unpadded.inputs) read.fill.reset();
  return factor_of(unpadded, result.arguments.at(result.arguments[0] == term ? 1 : 0), result.op) &&
         without_unused_parts(value_of(stage, term)).formula.nodes.size() > most_term_nodes;
}

Stage WideStep::at(Size position, int earlier, Tensors& tensors) const {
  const Stage wide = shifted(stage_, stage_.orders[0].index, position, width_);
  const FormulaNode& result = stage_.formula.nodes[stage_.formula.results[0]];
  Use last = last_result_of(wide);
  last.tensor = earlier;
  StageBuilder builder(wide.indices);
  builder.write(wide.outputs[0], is_rounded(result)
                                     ? by_prefixes(builder, position, last, plain_counter(tensors))
                                     : by_windows(builder, position, last));
  return builder.finish_in_place();
}

NodeId WideStep::by_windows(StageBuilder& builder, Size position, Use earlier) const {
  const Order order = stage_.orders[0];
  const i64 back = order.is_backward ? 1 : -1;
  const FormulaNode& result = stage_.formula.nodes[stage_.formula.results[0]];
  std::vector<NodeId> window;
  for (i64 age = width_; age-- > 0;)
    window.push_back(builder.import(shifted(term_, order.index, position + (age * back), width_))[0]);
  // Pairs, and pairs of pairs, keep each chain short.
  for (; window.size() > 1; window.resize(window.size() / 2)) {
    for (std::size_t n = 0; n < window.size(); n += 2)
      window[n / 2] = builder.nodes().apply(result.op, result.type, window[n], window[n + 1]);
  }
  earlier.accesses[dimension_along(earlier, order.index)].offset += (width_ - 1) * back;
  // An extreme waits less for its second argument.
  return builder.nodes().apply(result.op, result.type, window[0], builder.read(earlier, result.type));
}

NodeId WideStep::by_prefixes(StageBuilder& builder, Size position, Use earlier, int counter) const {
  const auto [index, is_backward] = std::pair(stage_.orders[0].index, stage_.orders[0].is_backward);
  const DType type = stage_.formula.nodes[stage_.formula.results[0]].type;
  NodeBuilder& nodes = builder.nodes();
  const auto scaled = [&](NodeId value, NodeId factor) {
    return factor_ == 1 ? value : nodes.apply(Op::Multiply, type, factor, value);
  };
  const i64 first = is_backward ? width_ - 1 : 0;
  const i64 way = is_backward ? -1 : 1;
  const NodeId age = builder.read({counter, {{{{index, way}}, first}}}, DType::I32);
  NodeId prefix = no_node;
  NodeId power = nodes.constant(factor_, type);
  for (i64 number = 0; number < width_; ++number) {
    Stage term = term_;
    substitute_indices(term, with_index(term, index, {.offset = position + first + (number * way)}));
    const NodeId value = builder.import(term)[0];
    if (number == 0) {
      prefix = value;
      continue;
    }
    const auto turn = static_cast<double>(number);
    const NodeId counts = nodes.apply(Op::LessEqual, DType::Bool, nodes.constant(turn, DType::I32), age);
    prefix =
        nodes.apply(Op::Select, type, counts,
                    nodes.apply(Op::Add, type, value, scaled(prefix, nodes.constant(factor_, type))), prefix);
    power = nodes.apply(Op::Select, type, counts, nodes.constant(std::pow(factor_, turn + 1), type), power);
  }
  const NodeId last = builder.read(
      substitute_indices(std::move(earlier), with_index(stage_, index, {.offset = first})), type);
  // Of two products, the later one is fused.
  return nodes.apply(Op::Add, type, prefix, scaled(last, power));
}

}  // namespace kirsch::core
