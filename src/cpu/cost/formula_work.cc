#include "cpu/cost/formula_work.h"
#include <bit>
#include <map>
#include <span>

namespace kirsch::core {
namespace {

// The vector instructions that the emitters take for one operation.
double instructions_for(Op op, DType type) {
  switch (op) {
    case Op::Constant:
    case Op::Read:
    case Op::Reduced:
    case Op::Bitcast:
      return 0;
    case Op::Minimum:
    case Op::Maximum:
      return is_float(type) ? 3 : 1;  // NaN must propagate.
    case Op::Multiply:
      return is_float(type) || bytes_of(type) == 2 ? 1 : 2;
    case Op::Subscript:
    case Op::Require:
    case Op::Library:
      return 2;
    case Op::FloorDivide:
    case Op::Modulo:
      return 24;
    default:
      return 1;
  }
}

// A narrow value is widened as it is loaded.
double instructions_for(const FormulaNode& node, const std::vector<FormulaNode>& nodes) {
  if (node.op == Op::Convert || node.op == Op::WidenBytes) {
    const DType from = nodes[node.arguments[0]].type;
    if (from != DType::Bool && bytes_of(from) < 4 && bytes_of(node.type) <= 4 &&
        is_float(from) == is_float(node.type) && bytes_of(from) < bytes_of(node.type))
      return 0;
  }
  return instructions_for(node.op, node.type);
}

enum class Results : std::uint8_t { Held, StoredAtOnce };
OperationCounts count_operations(const std::vector<FormulaNode>& nodes, const std::vector<NodeId>& roots,
                                 Results results = Results::Held) {
  const std::vector<bool> is_needed = nodes_needed_by(nodes, roots);
  std::vector<int> uses(nodes.size());
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    for (const NodeId argument : nodes[id].arguments) {
      if (is_needed[id] && argument != no_node) ++uses[argument];
    }
  }
  for (const NodeId root : roots) uses[root] += results == Results::Held ? 1 : 0;
  OperationCounts counts;
  std::vector<double> depths(nodes.size());
  std::vector<bool> is_held(nodes.size());
  int live = 0;
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    const FormulaNode& node = nodes[id];
    if (!is_needed[id] || node.op == Op::Constant || node.op == Op::Read || node.op == Op::Reduced) continue;
    const bool is_divide = node.op == Op::Divide || node.op == Op::Sqrt;
    counts.arithmetic += instructions_for(node, nodes);
    if (is_divide) counts.divides += (node.type == DType::F64 ? 1.5 : 1) * (node.op == Op::Sqrt ? 1.7 : 1);
    for (const NodeId argument : node.arguments) {
      if (argument == no_node || nodes[argument].op == Op::Constant) continue;
      depths[id] = std::max(depths[id], depths[argument]);
      if (!is_held[argument]) ++live;  // A read is made for its first use.
      is_held[argument] = true;
      counts.live = std::max(counts.live, live);
      if (--uses[argument] == 0) --live;
    }
    counts.depth =
        std::max(counts.depth, depths[id] += is_divide ? 4 : std::min(instructions_for(node, nodes), 1.0));
    is_held[id] = true;
    counts.live = std::max(counts.live, ++live);
    if (uses[id] == 0) --live;
  }
  return counts;
}

// With the steps that accumulate it. Addends are computed one after another.
OperationCounts count_term(const TermPlan& plan, int level, const std::vector<FormulaNode>& nodes) {
  const auto [combine, term] = plan.primitives.level(level);
  OperationCounts counts;
  for (const Addend& addend : plan.levels[level]) {
    const OperationCounts own = count_operations(nodes, addend.roots);
    const bool adds_apart = addend.kind == Addend::Kind::Dot && nodes[addend.node].arguments[2] == no_node;
    counts = {counts.arithmetic + own.arithmetic + instructions_for(combine, nodes[term].type) +
                  (adds_apart ? 1 : 0),
              counts.divides + own.divides, std::max(counts.depth, own.depth),
              std::max(counts.live, own.live)};
  }
  return counts;
}

// Takes the values that lack a parallel index of the term out of `nodes`, which then read them.
SmallVector<SharedWork, 2> take_shared_work(const Operation& operation, std::vector<FormulaNode>& nodes) {
  std::vector<IndexSet> indices(nodes.size());
  std::vector<int> leads(nodes.size(), -1);
  const auto rank = [&](int operand) {
    return operand < 0 || operation.operands[operand].role == Role::Counter
               ? -1
               : std::popcount(operation.operands[operand].indices);
  };
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    if (nodes[id].op == Op::Read)
      std::tie(leads[id], indices[id]) =
          std::pair(static_cast<int>(nodes[id].immediate), operation.operands[nodes[id].immediate].indices);
    // What is gathered is not held.
    if (nodes[id].op == Op::Subscript) indices[id] = ~IndexSet{0};
    for (const NodeId argument : nodes[id].arguments) {
      if (argument == no_node) continue;
      indices[id] |= indices[argument];
      if (rank(leads[argument]) > rank(leads[id])) leads[id] = leads[argument];
    }
  }
  const Formula& formula = operation.plan().primitives;
  const NodeId term = formula.level(formula.level_count() - 1).term;
  const std::vector<bool> is_in_term = nodes_needed_by(nodes, {term});
  const auto is_shared = [&](NodeId id) {
    return rank(leads[id]) >= 0 && (indices[term] & ~indices[id] & ~operation.reduction_indices) != 0;
  };
  std::map<int, std::vector<NodeId>> factors;
  for (NodeId id = 0; id <= term; ++id) {
    for (const NodeId factor :
         std::span(nodes[id].arguments).first(is_in_term[id] && !is_shared(id) ? 3 : 0)) {
      if (factor == no_node || !is_shared(factor) || nodes[factor].op == Op::Read) continue;
      std::vector<NodeId>& values = factors[leads[factor]];
      if (std::ranges::count(values, factor) == 0) values.push_back(factor);
    }
  }
  SmallVector<SharedWork, 2> shared;
  for (const auto& [operand, values] : factors) {
    const OperationCounts counts = count_operations(nodes, values);
    shared.push_back(
        {operand, counts.arithmetic, indices[values[0]], static_cast<int>(values.size()), counts.divides});
    const std::vector<bool> is_counted = nodes_needed_by(nodes, values);
    for (std::size_t id = 0; id < nodes.size(); ++id) {
      if (is_counted[id] && nodes[id].op != Op::Constant)
        nodes[id] = {.op = Op::Read, .type = nodes[id].type};
    }
  }
  return shared;
}

FormulaWork formula_work_of_formula(const Operation& operation) {
  const TermPlan& plan = operation.plan();
  const Formula& formula = plan.primitives;
  const OperationCounts results = count_operations(formula.nodes, formula.results,
                                                   formula.is_sliced ? Results::StoredAtOnce : Results::Held);
  if (!formula.reduction) return {.term = results};
  std::vector<FormulaNode> unshared = formula.nodes;
  FormulaWork formula_work{.shared = take_shared_work(operation, unshared), .epilogue = results};
  formula_work.term = count_term(plan, formula.level_count() - 1, unshared);
  if (!operation.is_nested()) return formula_work;
  formula_work.outer_term = count_term(plan, 0, formula.nodes);
  const std::vector<bool> is_in_outer = nodes_needed_by(formula.nodes, {formula.reduction->term});
  for (std::size_t id = 0; id < is_in_outer.size(); ++id) {
    if (is_in_outer[id] && formula.nodes[id].op == Op::Read)
      formula_work.outer_operands.push_back(static_cast<int>(formula.nodes[id].immediate));
  }
  return formula_work;
}

double arithmetic_of(const Formula& formula) {
  const TermPlan plan = plan_term(formula);
  const std::vector<FormulaNode>& nodes = plan.primitives.nodes;
  return (formula.reduction ? count_term(plan, formula.level_count() - 1, nodes)
                            : count_operations(nodes, plan.primitives.results))
      .arithmetic;
}

// A Compose's arithmetic for each point of its own indices, halos aside.
FormulaWork formula_work_of_stages(const Operation& operation) {
  FormulaWork formula_work;
  const Composition& composition = *operation.composition;
  for (std::size_t stage = 0; operation.index_count > 0 && stage < composition.stage_indices.size();
       ++stage) {
    double points = 1;
    for (const Access& access : composition.stage_indices[stage]) {
      points *= static_cast<double>(access.terms.empty() ? typical_extent(access.reach + 1)
                                                         : access.terms[0].coefficient);
    }
    // Each stage also loads and stores.
    formula_work.term.arithmetic += points * (arithmetic_of(composition.graph.stages[stage].formula) + 1);
  }
  return formula_work;
}

}  // namespace

const FormulaWork& FormulaWorks::of(const Shared<Operation>& operation) {
  if (last_operation_ == operation) return *last_;
  const auto [entry, is_new] = known_.try_emplace(operation);
  if (is_new)
    entry->second =
        operation->composition ? formula_work_of_stages(*operation) : formula_work_of_formula(*operation);
  last_operation_ = operation;
  return *(last_ = &entry->second);
}

}  // namespace kirsch::core
