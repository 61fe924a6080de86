#include "spec/term_plan.h"

#include "math/expand.h"

namespace kirsch::core {

TermPlan plan_term(const Formula& formula) {
  TermPlan plan{.primitives = expand_functions(formula)};
  const std::vector<FormulaNode>& nodes = plan.primitives.nodes;
  plan.roots = plan.primitives.results;
  if (const std::optional<Reduction>& reduction = plan.primitives.reduction) {
    const FormulaNode& term = nodes[reduction->term];
    plan.is_fused = reduction->combine == Op::Add && joins_addition(term);
    plan.roots =
        plan.is_fused ? std::vector{term.arguments[0], term.arguments[1]} : std::vector{reduction->term};
    plan.operations = 1;
  }
  const std::vector<bool> is_needed = nodes_needed_by(nodes, plan.roots);
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    if (is_needed[id] && nodes[id].op != Op::Constant && nodes[id].op != Op::Read) ++plan.operations;
  }
  return plan;
}

}  // namespace kirsch::core
