#include "sweep/online_position.h"

#include "graph/passes/rewriter.h"
#include "sweep/halves.h"

namespace kirsch::core {
namespace {

// Whether a stage is `min[j](where(term attains the extreme, j, a position no earlier than the last))`.
bool finds_position(const Stage& stage, const Stage& extreme, const Tensors& tensors) {
  const Formula& formula = stage.formula;
  if (formula.level_count() != 1 || formula.reduction->combine != Op::Minimum ||
      extents_of(stage.indices) != extents_of(extreme.indices) ||
      parallel_extents(stage) != parallel_extents(extreme))
    return false;
  StageBuilder builder(stage.indices);
  NodeBuilder& nodes = builder.nodes();
  const DType type = accumulator_type(extreme);
  const NodeId term = builder.import(value_of(extreme, extreme.formula.reduction->term))[0];
  const NodeId top = builder.read(extreme.outputs[0], type);
  NodeId attains = extreme.formula.reduction->combine == Op::Maximum
                       ? nodes.apply(Op::LessEqual, DType::Bool, top, term)
                       : nodes.apply(Op::LessEqual, DType::Bool, term, top);
  if (is_float(type))
    attains = nodes.apply(Op::Or, DType::Bool, attains, nodes.apply(Op::NotEqual, DType::Bool, term, term));
  const NodeId root = builder.import(value_of(stage, formula.reduction->term))[0];
  const FormulaNode choice = nodes[root];
  if (choice.op != Op::Select || choice.arguments[0] != attains) return false;
  const Stage all = builder.untidied();
  const auto ends_at = [&](NodeId id) -> std::optional<Ends> {
    const FormulaNode& node = nodes[id];
    if (node.op == Op::Constant && is_signed_integer(node.type)) {
      const auto value = static_cast<i64>(to_double(node.immediate, node.type));
      return Ends{value, value};
    }
    const Use* read = node.op == Op::Read ? &all.inputs[node.immediate] : nullptr;
    if (read == nullptr || tensors[read->tensor].role != Role::Counter || tensors[read->tensor].values)
      return std::nullopt;
    return ends_of(read->accesses[0], extents_of(stage.indices));
  };
  const std::optional<Ends> position = ends_at(choice.arguments[1]);
  const std::optional<Ends> otherwise = ends_at(choice.arguments[2]);
  return position && otherwise && is_at_most(position->last, otherwise->first);
}

}  // namespace

bool is_plain_extreme(const Stage& stage) {
  const Formula& formula = stage.formula;
  return formula.level_count() == 1 &&
         (formula.reduction->combine == Op::Maximum || formula.reduction->combine == Op::Minimum) &&
         stage.orders.empty() && stage.outputs.size() == 1 &&
         formula.nodes[formula.results[0]].op == Op::Reduced &&
         stage.outputs[0].accesses == over_parallel_indices(stage, 0).accesses &&
         stage.indices.size() == stage.outputs[0].accesses.size() + 1;
}

bool find_positions(const std::vector<Stage>& stages, const Tensors& tensors, SweptAxis& axis) {
  const Stage& extreme = stages[axis.running_extreme];
  axis.followers.clear();
  axis.follows_position = true;
  for (int number = 0; number < std::ssize(stages); ++number) {
    const Stage& stage = stages[number];
    if (!axis.is_inside(number) ||
        std::ranges::count(stage.inputs, extreme.outputs[0].tensor, &Use::tensor) == 0)
      continue;
    if (axis.indices[number] != axis.indices[axis.running_extreme] ||
        !finds_position(stage, extreme, tensors))
      return false;
    axis.followers[number] = extreme.outputs[0];
  }
  return !axis.followers.empty();
}

}  // namespace kirsch::core
