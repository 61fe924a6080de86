#include "graph/passes/stage_builder.h"

#include <algorithm>
#include <map>

#include "graph/passes/align.h"

namespace kirsch::core {
namespace {

void set_operand(FormulaNode& node, int operand) {
  node.immediate = node.op == Op::Read ? operand : subscript_immediate(operand, subscripted_dimension(node));
}

void drop_unused_inputs(Stage& stage) {
  std::vector<int> renumbered(stage.inputs.size(), -1);
  std::vector<Use> inputs;
  for (FormulaNode& node : stage.formula.nodes) {
    const std::optional<int> operand = operand_of(node);
    if (!operand) continue;
    if (renumbered[*operand] < 0) {
      renumbered[*operand] = static_cast<int>(inputs.size());
      inputs.push_back(std::move(stage.inputs[*operand]));
    }
    set_operand(node, renumbered[*operand]);
  }
  stage.inputs = std::move(inputs);
}

// The indices to keep, in their new order.
std::vector<int> index_order(const Stage& stage) {
  const auto is_in_every_output = [&](int index) {
    return std::ranges::all_of(stage.outputs, [&](const Use& output) {
      return std::ranges::count_if(output.accesses,
                                   [&](const Access& access) { return access.coefficient_of(index) != 0; }) ==
                 1 &&
             std::ranges::all_of(output.accesses,
                                 [&](const Access& access) { return access.coefficient_of(index) >= 0; });
    });
  };
  std::vector<int> order;
  for (Access access : stage.outputs[0].accesses) {
    std::ranges::stable_sort(access.terms, std::greater<>(), &Term::coefficient);
    for (const Term& term : access.terms) {
      if (stage.indices[term.index].size != 1 || is_in_every_output(term.index)) order.push_back(term.index);
    }
  }
  for (int index = 0; index < std::ssize(stage.indices); ++index) {
    if (stage.formula.reduction && stage.indices[index].is_reduction) order.push_back(index);
  }
  return order;
}

}  // namespace

std::optional<int> operand_of(const FormulaNode& node) {
  if (node.op == Op::Read) return static_cast<int>(node.immediate);
  if (node.op == Op::Subscript) return subscripted_operand(node);
  return std::nullopt;
}

int StageBuilder::operand_for(const Use& use) {
  const auto [entry, is_new] =
      operands_.try_emplace(without_unit_terms(use, stage_.indices), static_cast<int>(stage_.inputs.size()));
  if (is_new) stage_.inputs.push_back(use);
  return entry->second;
}

std::vector<NodeId> StageBuilder::import(const Stage& source, const Replace& replace) {
  const Formula& formula = source.formula;
  std::vector<NodeId> copies(formula.nodes.size(), no_node);
  for (NodeId id = 0; id < std::ssize(formula.nodes); ++id) {
    if (replace) copies[id] = replace(id);
    if (copies[id] != no_node) continue;
    FormulaNode node = formula.nodes[id];
    for (NodeId& argument : node.arguments) {
      if (argument != no_node) argument = copies[argument];
    }
    if (const std::optional<int> operand = operand_of(node))
      set_operand(node, operand_for(source.inputs[*operand]));
    copies[id] = nodes_.add(node);
  }
  if (formula.reduction) {
    stage_.formula.reduction = {formula.reduction->combine, copies[formula.reduction->term]};
    stage_.formula.inner = formula.inner;
    for (Reduction& inner : stage_.formula.inner) inner.term = copies[inner.term];
  }
  std::vector<NodeId> results = formula.results;
  for (NodeId& result : results) result = copies[result];
  return results;
}

NodeId StageBuilder::read(const Use& use, DType type, NodeId place) {
  return nodes_.add(
      {Op::Read, type, {place, no_node, no_node, no_node}, {}, static_cast<u64>(operand_for(use))});
}

NodeId StageBuilder::subscript(const Use& use, int dimension, NodeId position, NodeId earlier) {
  return nodes_.add({Op::Subscript,
                     DType::I64,
                     {position, earlier, no_node, no_node},
                     {},
                     subscript_immediate(operand_for(use), dimension)});
}

void StageBuilder::write(Use output, NodeId value) {
  stage_.outputs.push_back(std::move(output));
  stage_.formula.results.push_back(value);
}

Stage StageBuilder::untidied() const {
  Stage stage = stage_;
  stage.formula.nodes = nodes_.nodes();
  return stage;
}

Stage StageBuilder::finish() {
  stage_.formula.nodes = nodes_.nodes();
  return tidy(std::move(stage_));
}

Stage StageBuilder::finish_in_place() {
  stage_.formula.nodes = nodes_.nodes();
  return without_unused_parts(std::move(stage_), Unused::ReductionToo);
}

Stage without_unused_parts(Stage stage, Unused unused) {
  Formula& formula = stage.formula;
  if (formula.reduction && unused == Unused::ReductionToo) {
    const std::vector<bool> needed = nodes_needed_by(formula.nodes, formula.results);
    bool is_reduction_needed = false;
    for (std::size_t id = 0; id < needed.size(); ++id)
      is_reduction_needed |= needed[id] && formula.nodes[id].op == Op::Reduced;
    if (!is_reduction_needed) formula = {std::move(formula.nodes), {}, std::move(formula.results)};
  }
  formula = remove_dead_nodes(std::move(formula));
  drop_unused_inputs(stage);
  if (!formula.reduction)
    std::erase_if(stage.indices, [](const IndexInfo& index) { return index.is_reduction; });
  return stage;
}

Stage tidy(Stage stage) {
  stage = without_unused_parts(std::move(stage), Unused::ReductionToo);
  const std::vector<int> order = index_order(stage);
  if (order.size() == stage.indices.size() && std::ranges::is_sorted(order)) return stage;
  IndexValues values(stage.indices.size());
  std::vector<IndexInfo> indices;
  for (const int index : order) {
    values[index] = Access::of_index(static_cast<int>(indices.size()));
    indices.push_back(std::move(stage.indices[index]));
  }
  stage.indices = std::move(indices);
  substitute_indices(stage, values);
  return stage;
}

std::optional<Stage> extract(const Stage& stage, const std::vector<NodeId>& values, std::vector<Use> outputs,
                             const std::unordered_map<NodeId, Use>& stored, std::size_t max_nodes) {
  std::map<NodeId, NodeId> copies;
  for (std::vector<NodeId> pending = values; !pending.empty();) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (id == no_node || !copies.emplace(id, no_node).second || stored.contains(id)) continue;
    const FormulaNode& node = stage.formula.nodes[id];
    if (node.op == Op::Reduced || copies.size() > max_nodes) return std::nullopt;
    pending.insert(pending.end(), node.arguments.begin(), node.arguments.end());
  }

  Stage part{stage.indices, {}, std::move(outputs), {}};
  std::map<int, int> operands;
  for (auto& [id, copy] : copies) {
    FormulaNode node = stage.formula.nodes[id];
    if (const auto found = stored.find(id); found != stored.end()) {
      node = {.op = Op::Read, .type = node.type, .immediate = part.inputs.size()};
      part.inputs.push_back(found->second);
    } else if (const std::optional<int> operand = operand_of(node)) {
      const auto [entry, is_new] = operands.try_emplace(*operand, static_cast<int>(part.inputs.size()));
      if (is_new) part.inputs.push_back(stage.inputs[*operand]);
      set_operand(node, entry->second);
    }
    for (NodeId& argument : node.arguments) {
      if (argument != no_node) argument = copies.at(argument);
    }
    copy = static_cast<NodeId>(part.formula.nodes.size());
    part.formula.nodes.push_back(node);
  }
  for (const NodeId value : values) part.formula.results.push_back(copies.at(value));
  return part;
}

}  // namespace kirsch::core
