#include "sweep/split_scatters.h"

#include "graph/passes/stage_facts.h"
#include "sweep/halves.h"
#include "sweep/plan_scatter.h"
#include "sweep/regions.h"

namespace kirsch::core {
namespace {

// The corners of a cell in three dimensions, at the second order.
constexpr std::size_t most_scatters = 27;
// One for each dimension of each of those. Looking for scatters takes time in the square of this.
constexpr std::size_t most_tests = 3 * most_scatters;

struct Summand {
  NodeId id = no_node;
  bool is_subtracted = false;
};

Stage summing(Stage stage, NodeId term) {
  stage.formula.reduction->term = term;
  return stage;
}

// None unless each is a scatter.
std::vector<Summand> scatters_in(const Stage& stage, const Tensors& tensors) {
  const Formula& formula = stage.formula;
  const std::size_t tests = std::ranges::count(formula.nodes, Op::Equal, &FormulaNode::op);
  if (!is_plain_sum(stage) || tests < 2 || tests > most_tests) return {};
  std::vector<Summand> found;
  for (std::vector<Summand> pending = {{formula.reduction->term}}; !pending.empty();) {
    const auto [id, is_subtracted] = pending.back();
    pending.pop_back();
    const FormulaNode& node = formula.nodes[id];
    if (found.size() + pending.size() >= most_scatters) return {};
    if (is_scatter(summing(stage, id), tensors)) {
      found.push_back({id, is_subtracted});
    } else if (node.op == Op::Add || node.op == Op::Subtract) {
      pending.insert(pending.end(), {{node.arguments[1], is_subtracted != (node.op == Op::Subtract)},
                                     {node.arguments[0], is_subtracted}});
    } else {
      return {};
    }
  }
  return found;
}

}  // namespace

bool is_sum_of_scatters(const Stage& stage, const Tensors& tensors) {
  return scatters_in(stage, tensors).size() > 1;
}

Graph split_scatters(Graph graph) {
  for (Stage& stage : std::exchange(graph.stages, {})) {
    const std::vector<Summand> summands = scatters_in(stage, graph.tensors);
    if (summands.size() > 1) {
      const DType type = accumulator_type(stage);
      std::vector<Use> sums;
      for (const Summand& summand : summands) {
        sums.push_back(add_tensor_over(graph.tensors, graph.tensors[stage.outputs[0].tensor].name + ".sum",
                                       type, stage, indices_in(parallel_indices(stage))));
        graph.stages.push_back(tidy(reduction_into(summing(stage, summand.id), sums.back())));
      }
      stage = tidy(with_reduced(stage, [&](StageBuilder& builder) {
        NodeId total = builder.read(sums[0], type);
        for (std::size_t n = 1; n < sums.size(); ++n)
          total = builder.nodes().apply(summands[n].is_subtracted ? Op::Subtract : Op::Add, type, total,
                                        builder.read(sums[n], type));
        return total;
      }));
    }
    graph.stages.push_back(std::move(stage));
  }
  return graph;
}

}  // namespace kirsch::core
