#include "spec/term_plan.h"

#include <span>

#include "math/expand.h"

namespace kirsch::core {
namespace {

bool is_sum_of_dots(const std::vector<FormulaNode>& nodes, NodeId id, Op combine) {
  const FormulaNode& node = nodes[id];
  return node.op == Op::Dot || (node.op == combine && is_sum_of_dots(nodes, node.arguments[0], combine) &&
                                is_sum_of_dots(nodes, node.arguments[1], combine));
}

// Each dot is added as soon as it is made, so a term of several needs no more registers than one.
void add_dots(const std::vector<FormulaNode>& nodes, NodeId id, std::vector<Addend>& addends) {
  const auto [a, b, chained, unused] = nodes[id].arguments;
  if (nodes[id].op != Op::Dot) {
    add_dots(nodes, a, addends);
    return add_dots(nodes, b, addends);
  }
  // A chain starts from zero.
  if (chained != no_node && nodes[chained].op == Op::Dot) add_dots(nodes, chained, addends);
  addends.push_back({Addend::Kind::Dot, id, {a, b}});
}

std::vector<Addend> addends_of(const std::vector<FormulaNode>& nodes, Reduction reduction) {
  const auto [combine, id] = reduction;
  const FormulaNode& term = nodes[id];
  if (combine == Op::Add && joins_addition(term))
    return {{Addend::Kind::Product, id, {term.arguments[0], term.arguments[1]}}};
  if ((combine != Op::Add && combine != Op::AddHalves) || !is_sum_of_dots(nodes, id, combine))
    return {{Addend::Kind::Value, id, {id}}};
  std::vector<Addend> addends;
  add_dots(nodes, id, addends);
  return addends;
}

// One instruction each, where a NaN that must propagate takes three.
Formula without_care_for_nan(Formula formula) {
  const auto relax = [](Op& op, DType type) {
    if (is_float(type) && (op == Op::Minimum || op == Op::Maximum))
      op = op == Op::Minimum ? Op::Lesser : Op::Greater;
  };
  for (FormulaNode& node : formula.nodes) relax(node.op, node.type);
  if (formula.reduction) relax(formula.reduction->combine, formula.nodes[formula.reduction->term].type);
  return formula;
}

}  // namespace

TermPlan plan_term(const Formula& formula) {
  TermPlan plan{.primitives = expand_functions(formula)};
  if (formula.ignores_nan) plan.primitives = without_care_for_nan(std::move(plan.primitives));
  plan.primitives.is_sliced = formula.is_sliced;
  const std::vector<FormulaNode>& nodes = plan.primitives.nodes;
  for (int level = 0; level < formula.level_count(); ++level)
    plan.levels.push_back(addends_of(nodes, plan.primitives.level(level)));
  std::vector<NodeId> roots = plan.levels.empty() ? plan.primitives.results : std::vector<NodeId>{};
  for (const Addend& addend : plan.levels.empty() ? std::span<const Addend>() : plan.levels.back()) {
    roots.insert(roots.end(), addend.roots.begin(), addend.roots.end());
    const bool adds_apart = addend.kind == Addend::Kind::Dot && nodes[addend.node].arguments[2] == no_node;
    plan.operations += adds_apart ? 2 : 1;
  }
  const std::vector<bool> is_needed = nodes_needed_by(nodes, roots);
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    if (is_needed[id] && nodes[id].op != Op::Constant && nodes[id].op != Op::Read) ++plan.operations;
  }
  return plan;
}

}  // namespace kirsch::core
