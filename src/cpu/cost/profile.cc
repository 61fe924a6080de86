#include "cpu/cost/profile.h"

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
      return is_float(type) ? 1 : 2;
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

OperationCounts count_operations(const std::vector<FormulaNode>& nodes, const std::vector<NodeId>& roots) {
  const std::vector<bool> is_needed = nodes_needed_by(nodes, roots);
  std::vector<int> uses(nodes.size());
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    for (const NodeId argument : nodes[id].arguments) {
      if (is_needed[id] && argument != no_node) ++uses[argument];
    }
  }
  for (const NodeId root : roots) ++uses[root];
  OperationCounts counts;
  std::vector<double> depths(nodes.size());
  std::vector<bool> is_held(nodes.size());
  int live = 0;
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    const FormulaNode& node = nodes[id];
    if (!is_needed[id] || node.op == Op::Constant || node.op == Op::Read || node.op == Op::Reduced) continue;
    const bool is_divide = node.op == Op::Divide || node.op == Op::Sqrt;
    counts.arithmetic += instructions_for(node.op, node.type);
    if (is_divide) counts.divides += (node.type == DType::F64 ? 1.5 : 1) * (node.op == Op::Sqrt ? 1.7 : 1);
    for (const NodeId argument : node.arguments) {
      if (argument == no_node || nodes[argument].op == Op::Constant) continue;
      depths[id] = std::max(depths[id], depths[argument]);
      if (!is_held[argument]) ++live;  // A read is made for its first use.
      is_held[argument] = true;
      counts.live = std::max(counts.live, live);
      if (--uses[argument] == 0) --live;
    }
    counts.depth = std::max(
        counts.depth, depths[id] += is_divide ? 4 : std::min(instructions_for(node.op, node.type), 1.0));
    is_held[id] = true;
    counts.live = std::max(counts.live, ++live);
  }
  return counts;
}

Profile profile_of_plan(const TermPlan& plan) {
  const Formula& formula = plan.primitives;
  Profile profile{count_operations(formula.nodes, plan.roots), {}};
  if (!formula.reduction) return profile;
  profile.term.arithmetic +=
      instructions_for(formula.reduction->combine, formula.nodes[formula.reduction->term].type);
  profile.epilogue = count_operations(formula.nodes, formula.results);
  return profile;
}

// A Compose's arithmetic for each point of its own indices, halos aside.
Profile profile_of_stages(const Operation& operation) {
  Profile profile;
  const Composition& composition = *operation.composition;
  for (std::size_t stage = 0; operation.index_count > 0 && stage < composition.stage_indices.size();
       ++stage) {
    double points = 1;
    for (const Access& access : composition.stage_indices[stage]) {
      points *= static_cast<double>(access.terms.empty() ? typical_extent(access.reach + 1)
                                                         : access.terms[0].coefficient);
    }
    // Each stage also loads and stores.
    profile.term.arithmetic +=
        points * (profile_of_plan(plan_term(composition.graph.stages[stage].formula)).term.arithmetic + 1);
  }
  return profile;
}

}  // namespace

const Profile& Profiles::of(const Shared<Operation>& operation) {
  if (last_operation_ == operation) return *last_;
  const auto [entry, is_new] = known_.try_emplace(operation);
  if (is_new)
    entry->second =
        operation->composition ? profile_of_stages(*operation) : profile_of_plan(operation->plan());
  last_operation_ = operation;
  return *(last_ = &entry->second);
}

}  // namespace kirsch::core
