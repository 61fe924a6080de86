#include "math/limit_fusing.h"

#include "math/expand.h"

namespace kirsch::core {
namespace {

// These fuse with each other alone, which is harmless while each is computed once.
bool is_sine_or_cosine(const FormulaNode& node) { return node.op == Op::Sin || node.op == Op::Cos; }

void limit_node(FormulaNode& node, Fusing fusing) {
  if (is_float(node.type) && node.op > Op::Require) node.fusing = std::max(node.fusing, fusing);
}

// For each node of each stage, a number that those with equal formulas share.
std::vector<std::vector<NodeId>> number_values(const Graph& graph) {
  Simplifier values;
  std::vector<NodeId> of_tensor(graph.tensors.size(), no_node);
  std::vector<std::vector<NodeId>> numbers;
  for (const Stage& stage : graph.stages) {
    std::vector<NodeId>& own = numbers.emplace_back();
    const auto number_of = [&](FormulaNode node) {
      if (node.op == Op::Read) {
        const int tensor = stage.inputs[node.immediate].tensor;
        if (of_tensor[tensor] == no_node)
          of_tensor[tensor] =
              values.add({.op = Op::Read, .type = node.type, .immediate = static_cast<u64>(tensor)});
        return of_tensor[tensor];
      }
      if (node.op == Op::Reduced) node.immediate = static_cast<u64>(stage.formula.reduction->combine);
      for (NodeId& argument : node.arguments) {
        if (argument != no_node) argument = own[argument];
      }
      if (node.op == Op::Reduced && stage.formula.reduction->term < std::ssize(own))
        node.arguments[0] = own[stage.formula.reduction->term];
      return add_simplified(values, node);
    };
    for (const FormulaNode& node : stage.formula.nodes) own.push_back(number_of(node));
    for (std::size_t n = 0; n < stage.outputs.size(); ++n)
      of_tensor[stage.outputs[n].tensor] = own[stage.formula.results[n]];
  }
  return numbers;
}

// For each node, whether one add is all that reads it.
std::vector<bool> find_addends(const Formula& formula) {
  std::vector<int> weight(formula.nodes.size());
  for (const FormulaNode& node : formula.nodes) {
    for (const NodeId argument : node.arguments) {
      if (argument != no_node) weight[argument] += node.op == Op::Add ? 1 : 2;
    }
  }
  std::vector<bool> is_addend;
  for (const int readers : weight) is_addend.push_back(readers == 1);
  for (const NodeId result : formula.results) is_addend[result] = false;
  if (formula.reduction) is_addend[formula.reduction->term] = false;
  return is_addend;
}

// The nodes that compute one value.
struct Copies {
  std::size_t last_stage = 0;
  int count = 0;
  bool are_in_one_stage = true;
  bool are_addends = true;

  // The taps of a filter, `w * x[i - 1] + w * x[i + 1]`, are one sum, and nothing else sees them.
  [[nodiscard]] bool must_agree() const { return count > 1 && !(are_in_one_stage && are_addends); }
};

void limit_repeated_formulas(Graph& graph) {
  const std::vector<std::vector<NodeId>> numbers = number_values(graph);
  std::vector<Copies> copies;
  for (std::size_t s = 0; s < numbers.size(); ++s) {
    const Formula& formula = graph.stages[s].formula;
    const std::vector<bool> is_addend = find_addends(formula);
    for (std::size_t id = 0; id < formula.nodes.size(); ++id) {
      copies.resize(std::max<std::size_t>(copies.size(), numbers[s][id] + 1));
      if (formula.nodes[id].op == Op::Read) continue;
      Copies& same = copies[numbers[s][id]];
      same.are_in_one_stage &= same.count++ == 0 || same.last_stage == s;
      same.are_addends &= is_addend[id];
      same.last_stage = s;
    }
  }
  for (std::size_t s = 0; s < numbers.size(); ++s) {
    std::vector<FormulaNode>& nodes = graph.stages[s].formula.nodes;
    for (std::size_t id = 0; id < nodes.size(); ++id) {
      if (copies[numbers[s][id]].must_agree()) limit_node(nodes[id], Fusing::IntoSums);
    }
  }
}

// A tensor's readers see its stored bits, even where it is inlined into a sum.
void limit_shared_tensors(Graph& graph) {
  std::vector<int> reads(graph.tensors.size());
  for (auto stage = graph.stages.rbegin(); stage != graph.stages.rend(); ++stage) {
    for (const Use& input : stage->inputs) ++reads[input.tensor];
    for (std::size_t n = 0; n < stage->outputs.size(); ++n) {
      if (reads[stage->outputs[n].tensor] < 2) continue;
      FormulaNode& result = stage->formula.nodes[stage->formula.results[n]];
      if (result.op == Op::Read) ++reads[stage->inputs[result.immediate].tensor];
      if (!is_sine_or_cosine(result)) limit_node(result, Fusing::Never);
    }
  }
}

}  // namespace

Graph limit_fusing_of_shared_values(Graph graph) {
  limit_repeated_formulas(graph);
  limit_shared_tensors(graph);
  return graph;
}

Graph limit_fusing_to_sums(Graph graph) {
  for (Stage& stage : graph.stages) {
    for (FormulaNode& node : stage.formula.nodes) {
      if (!is_sine_or_cosine(node)) limit_node(node, Fusing::IntoSums);
    }
  }
  return graph;
}

}  // namespace kirsch::core
