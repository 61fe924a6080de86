#include "report/demand.h"

#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"
#include "impl/expand.h"
#include "narrow/narrow.h"
#include "spec/term_plan.h"
#include "sweep/regions.h"

namespace kirsch::core {
namespace {

bool is_arithmetic(Op op) { return op >= Op::Add; }

void add_operations(const Stage& stage, Demand& demand) {
  const Formula& formula = stage.formula;
  const std::vector<double> counts = evaluation_counts(stage);
  const auto add = [&](const FormulaNode& node, double count, std::initializer_list<NodeId> addends) {
    const bool is_fused =
        std::ranges::any_of(addends, [&](NodeId addend) { return joins_addition(formula.nodes[addend]); });
    demand.operations += count * (node.op == Op::MultiplyAdd ? 2 : 1);
    if (!is_fused) demand.lane_slots += count * lane_bytes_of(node.type) / 4;
    demand.is_integer &= !is_float(node.type);
  };
  for (std::size_t id = 0; id < counts.size(); ++id) {
    const FormulaNode& node = formula.nodes[id];
    if (node.op == Op::Add || node.op == Op::Subtract) {
      add(node, counts[id], {node.arguments[0], node.arguments[1]});
    } else if (is_arithmetic(node.op)) {
      add(node, counts[id], {});
    }
  }
  if (!formula.reduction) return;
  const NodeId term = formula.reduction->term;
  const FormulaNode combine{.op = formula.reduction->combine, .type = formula.nodes[term].type};
  combine.op == Op::Add ? add(combine, counts[term], {term}) : add(combine, counts[term], {});
}

Stage with_one_term(Stage stage) {
  for (IndexInfo& index : stage.indices) index.size = index.is_reduction ? 1 : index.size;
  return stage;
}

// The additions that follow dots run beside them.
double narrow_slots(const Stage& stage) {
  const Formula& formula = stage.formula;
  if (!has_dot(stage)) {
    Demand demand;
    add_operations(stage, demand);
    return demand.lane_slots * formula.least_lane_bytes / 4;
  }
  const std::vector<bool> is_in_term =
      nodes_needed_by(formula.nodes, {formula.level(formula.level_count() - 1).term});
  double dots = 0;
  for (std::size_t id = 0; id < is_in_term.size(); ++id)
    dots += is_in_term[id] && formula.nodes[id].op == Op::Dot ? 1 : 0;
  return dots * point_count(stage, ~u64{0});
}

}  // namespace

Demand demand_of(const Graph& graph) {
  Demand demand{.is_integer = true};
  std::vector<double> reads(graph.tensors.size());
  for (const Stage& stage : graph.stages) {
    const bool may_skip_terms = stage.formula.reduction && has_conditions(stage, graph.tensors);
    add_operations(may_skip_terms ? with_one_term(stage) : stage, demand);
    for (const Use& use : stage.inputs) {
      const bool is_gathered =
          std::ranges::any_of(use.accesses, [](const Access& access) { return access.reach != 0; });
      reads[use.tensor] += point_count(stage, is_gathered ? ~u64{0} : varying_indices(use, stage));
    }
  }
  for (std::size_t t = 0; t < reads.size(); ++t) {
    const TensorInfo& tensor = graph.tensors[t];
    const auto elements = static_cast<double>(typical_count(tensor.shape));
    if (tensor.role == Role::Output) demand.written_bytes += elements * bytes_of(tensor.type);
    if (tensor.role == Role::Input || tensor.role == Role::Constant) {
      demand.read_bytes += std::min(elements, reads[t]) * bytes_of(tensor.type);
    }
  }
  return demand;
}

Demand demand_of(const Graph& graph, const Target& target) {
  Demand demand = demand_of(graph);
  if (has_recurrence(graph) || !is_worth_narrowing(graph, target)) return demand;
  const Graph narrowed = rewrite_graph(graph, {RewriteAction::Kind::Narrow, 0, true}, target, {});
  double slots = 0;
  for (const Stage& stage : narrowed.stages)
    slots += is_derived(stage, narrowed.tensors) ? 0 : narrow_slots(stage);
  demand.lane_slots = std::min(demand.lane_slots, slots);
  return demand;
}

}  // namespace kirsch::core
