#include "sweep/online_softmax.h"

#include <cfloat>

#include "graph/passes/align.h"
#include "graph/passes/dataflow.h"
#include "graph/passes/work.h"
#include "sweep/halves.h"
#include "sweep/online_position.h"
#include "sweep/regions.h"

namespace kirsch::core {
namespace {

const Use* plain_read(const Stage& stage, NodeId id) {
  const FormulaNode& node = stage.formula.nodes[id];
  return node.op == Op::Read && node.arguments[0] == no_node && !stage.inputs[node.immediate].fill
             ? &stage.inputs[node.immediate]
             : nullptr;
}

// A use of the writer's, in the indices of a stage that reads its result.
std::optional<Use> as_seen_by(const Stage& reader, const Use& read, const Stage& writer, const Use& use) {
  const std::optional<Alignment> alignment = align(
      reader.indices, read, writer.indices, *std::ranges::find(writer.outputs, read.tensor, &Use::tensor));
  return alignment && alignment->reader.empty() ? std::optional(substitute_indices(use, alignment->writer))
                                                : std::nullopt;
}

// Follows the factor exp(-maximum) through the loop's stages. A value that has it carries that maximum's use.
class ScaleFinder {
 public:
  ScaleFinder(const std::vector<Stage>& stages, const std::vector<TensorInfo>& tensors, SweptAxis& axis)
      : stages_(stages), tensors_(tensors), axis_(axis), maximum_(stages[axis.running_extreme]) {}

  bool run() {
    for (int number = 0; number < std::ssize(stages_); ++number) {
      const auto is_scaled = [&](const Use& read) { return scaled_.contains(read.tensor); };
      if (axis_.is_inside(number) ? !follow(number) : std::ranges::any_of(stages_[number].inputs, is_scaled))
        return false;
    }
    return !axis_.followers.empty();
  }

 private:
  [[nodiscard]] bool is_maximum(const Use* read) const {
    return read != nullptr && read->tensor == maximum_.outputs[0].tensor;
  }

  // The maximum in `x - maximum`, if it is of that very x.
  [[nodiscard]] const Use* subtracted_in(const Stage& stage, NodeId id) const {
    const FormulaNode& node = stage.formula.nodes[id];
    const Use* value = node.op == Op::Subtract ? plain_read(stage, node.arguments[0]) : nullptr;
    const Use* top = value != nullptr ? plain_read(stage, node.arguments[1]) : nullptr;
    return is_maximum(top) && value->tensor == maximum_.inputs[0].tensor ? top : nullptr;
  }

  // False if the node has the maximum, or its factor, in another way.
  bool scale_of(const Stage& stage, NodeId id, std::vector<std::optional<Use>>& scales) const {
    const std::vector<FormulaNode>& nodes = stage.formula.nodes;
    const FormulaNode& node = nodes[id];
    if (const Use* top = node.op == Op::Exp ? subtracted_in(stage, node.arguments[0]) : nullptr)
      return (scales[id] = *top), true;
    if (node.op == Op::Read && scaled_.contains(stage.inputs[node.immediate].tensor)) {
      const auto& [writer, top] = scaled_.at(stage.inputs[node.immediate].tensor);
      if (plain_read(stage, id) != nullptr)
        scales[id] = as_seen_by(stage, stage.inputs[node.immediate], stages_[writer], top);
      return scales[id].has_value();
    }
    for (int side = 0; side < 4 && node.arguments.at(side) != no_node; ++side) {
      const NodeId argument = node.arguments.at(side);
      if (subtracted_in(stage, argument) != nullptr ||
          (is_maximum(plain_read(stage, argument)) && subtracted_in(stage, id) == nullptr))
        return false;
      if (!scales[argument]) continue;
      const auto is_zero = [&](NodeId other) {
        return nodes[other].op == Op::Constant && nodes[other].immediate == 0;
      };
      const bool is_linear = node.op == Op::Multiply || (node.op == Op::Divide && side == 0) ||
                             (node.op == Op::Select && side > 0 && is_zero(node.arguments.at(3 - side)));
      if (!is_linear || scales[id]) return false;
      scales[id] = scales[argument];
    }
    return node.op != Op::Read || !is_maximum(&stage.inputs[node.immediate]) ||
           plain_read(stage, id) != nullptr;
  }

  bool follow(int number) {
    const Stage& stage = stages_[number];
    const Formula& formula = stage.formula;
    const bool accumulates = stage.indices[axis_.indices[number]].is_reduction;
    const std::vector<NodeId> roots = accumulates ? std::vector{formula.reduction->term} : roots_of(formula);
    const std::vector<bool> is_needed = nodes_needed_by(formula.nodes, roots);
    std::vector<std::optional<Use>> scales(formula.nodes.size());
    for (NodeId id = 0; id < std::ssize(scales); ++id) {
      if (is_needed[id] && !scale_of(stage, id, scales)) return false;
    }
    const auto has_maximum = [&](NodeId id) {
      return is_maximum(plain_read(stage, id)) || subtracted_in(stage, id) != nullptr;
    };
    if (std::ranges::any_of(roots, has_maximum)) return false;
    if (const std::optional<Use> top = formula.reduction ? scales[formula.reduction->term] : std::nullopt) {
      if (!accumulates || formula.reduction->combine != Op::Add ||
          (varying_indices(*top, stage) & ~parallel_indices(stage)) != 0)
        return false;
      axis_.followers[number] = *top;
    }
    for (std::size_t n = 0; n < stage.outputs.size() && !accumulates; ++n) {
      if (!scales[formula.results[n]]) continue;
      if (tensors_[stage.outputs[n].tensor].role != Role::Intermediate) return false;
      scaled_[stage.outputs[n].tensor] = {number, *scales[formula.results[n]]};
    }
    // An epilogue after the loop would find the values of many different maxima.
    const std::vector<bool> is_late = nodes_needed_by(formula.nodes, formula.results);
    for (std::size_t id = 0; id < is_late.size() && accumulates; ++id) {
      const FormulaNode& node = formula.nodes[id];
      if (is_late[id] && node.op == Op::Read && scaled_.contains(stage.inputs[node.immediate].tensor))
        return false;
    }
    return true;
  }

  const std::vector<Stage>& stages_;
  const std::vector<TensorInfo>& tensors_;
  SweptAxis& axis_;
  const Stage& maximum_;
  std::map<int, std::pair<int, Use>>
      scaled_;  // By tensor: its writer, and the maximum over that one's indices.
};

// The sum with the weights' numerator in their place, and their total after it.
std::optional<Stage> with_divisor_deferred(const Stage& sum, int operand, const Graph& graph,
                                           const std::vector<Wiring>& wirings) {
  const Use& read = sum.inputs[operand];
  const Port writer = wirings[read.tensor].writer;
  if (writer.stage < 0 || wirings[read.tensor].readers.size() != 1 ||
      graph.tensors[read.tensor].role != Role::Intermediate || read.fill)
    return std::nullopt;
  const Stage& weights = graph.stages[writer.stage];
  const FormulaNode& quotient = weights.formula.nodes[weights.formula.results[writer.operand]];
  const Use* each = quotient.op == Op::Divide ? plain_read(weights, quotient.arguments[0]) : nullptr;
  const Use* total = each != nullptr ? plain_read(weights, quotient.arguments[1]) : nullptr;
  const auto is_made_by = [&](const Use* use, Op op) {
    const Port port = use != nullptr ? wirings[use->tensor].writer : Port{};
    return port.stage >= 0 && graph.stages[port.stage]
                                      .formula.nodes[graph.stages[port.stage].formula.results[port.operand]]
                                      .op == op;
  };
  if (!is_made_by(each, Op::Exp) || !is_made_by(total, Op::Reduced)) return std::nullopt;
  const std::optional<Use> numerator = as_seen_by(sum, read, weights, *each);
  const std::optional<Use> divisor = as_seen_by(sum, read, weights, *total);
  if (!numerator || (varying_indices(*divisor, sum) & ~parallel_indices(sum)) != 0) return std::nullopt;
  Stage deferred = sum;
  deferred.inputs[operand] = *numerator;
  return with_reduced(deferred, [&](StageBuilder& builder) {
    return builder.nodes().apply(Op::Divide, quotient.type, reduced_after(builder, deferred, {}),
                                 builder.read(*divisor, quotient.type));
  });
}

}  // namespace

bool is_plain_maximum(const Stage& stage) {
  const Formula& formula = stage.formula;
  return is_plain_extreme(stage) && formula.reduction->combine == Op::Maximum && formula.nodes.size() == 2 &&
         is_float(accumulator_type(stage)) && plain_read(stage, formula.reduction->term) != nullptr;
}

bool find_scaled_sums(const std::vector<Stage>& stages, const std::vector<TensorInfo>& tensors,
                      SweptAxis& axis) {
  return is_plain_maximum(stages[axis.running_extreme]) && ScaleFinder(stages, tensors, axis).run();
}

NodeId finite_maximum(NodeBuilder& nodes, NodeId maximum) {
  const DType type = nodes[maximum].type;
  return nodes.apply(Op::Greater, type, nodes.constant(type == DType::F64 ? -DBL_MAX : -FLT_MAX, type),
                     maximum);
}

Graph defer_divisors(Graph graph) {
  const std::vector<Wiring> wirings = wiring_of(graph);
  bool is_changed = false;
  for (Stage& stage : graph.stages) {
    const Formula& formula = stage.formula;
    if (!formula.reduction || formula.reduction->combine != Op::Add || !stage.orders.empty()) continue;
    const FormulaNode term = formula.nodes[formula.reduction->term];
    const auto is_never_empty = [](const IndexInfo& index) { return !index.is_reduction || index.size != 0; };
    for (int side = 0; side < 2 && term.op == Op::Multiply && term.arguments[0] != term.arguments[1];
         ++side) {
      const NodeId factor = term.arguments.at(side);
      const auto uses_factor = [&](const FormulaNode& node) {
        return std::ranges::count(node.arguments, factor) != 0;
      };
      if (plain_read(stage, factor) == nullptr || std::ranges::count_if(formula.nodes, uses_factor) != 1 ||
          !std::ranges::all_of(stage.indices, is_never_empty))
        continue;
      if (std::optional<Stage> deferred = with_divisor_deferred(
              stage, static_cast<int>(formula.nodes[factor].immediate), graph, wirings)) {
        stage = *std::move(deferred);
        is_changed = true;
        break;
      }
    }
  }
  return is_changed ? remove_dead_stages(std::move(graph)) : graph;
}

}  // namespace kirsch::core
