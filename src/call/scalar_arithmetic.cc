#include "call/scalar_arithmetic.h"

#include "graph/passes/stage_builder.h"
#include "graph/range.h"
#include "interpret/evaluate.h"

namespace kirsch::core {
namespace {

// For each node, whether constants and the tensors in `weak` decide it.
std::vector<bool> find_scalar_nodes(const Stage& stage, std::span<const bool> weak) {
  std::vector<bool> is_scalar;
  for (const FormulaNode& node : stage.formula.nodes) {
    if (node.op == Op::Read) {
      const Use& use = stage.inputs[node.immediate];
      const bool is_one_part = use.accesses.empty() || use.accesses[0].terms.empty();
      is_scalar.push_back(use.tensor < std::ssize(weak) && weak[use.tensor] && is_one_part);
      continue;
    }
    const bool is_pure = node.op == Op::Constant || node.op >= Op::Convert;
    is_scalar.push_back(is_pure && std::ranges::all_of(node.arguments, [&](NodeId argument) {
                          return argument == no_node || is_scalar[argument];
                        }));
  }
  return is_scalar;
}

bool narrows_from_64_bits(const FormulaNode& node, const Formula& formula) {
  return bytes_of(node.type) < 8 && node.arguments[0] != no_node &&
         bytes_of(formula.nodes[node.arguments[0]].type) == 8;
}

bool converts_integer(const FormulaNode& node, const Formula& formula) {
  return node.op == Op::Convert && is_integer(node.type) &&
         formula.nodes[node.arguments[0]].type == DType::I64;
}

bool can_overflow(const FormulaNode& node) {
  return node.type == DType::I64 &&
         (node.op == Op::Add || node.op == Op::Subtract || node.op == Op::Multiply || node.op == Op::Negate ||
          node.op == Op::ShiftLeft);
}

// Python's integers never wrap, and NumPy refuses one that its neighbour's type cannot hold.
void check_integer(const FormulaNode& node, const Formula& formula, const std::array<u64, 4>& arguments) {
  const auto number = [&](int side) { return number_of_bits(arguments.at(side), DType::I64); };
  if (converts_integer(node, formula) && !Range{number(0), number(0)}.fits(node.type)) {
    refuse("a Python integer in the expression is {}, which {} cannot hold", integer_text(number(0)),
           name_of(node.type));
  }
  if (!can_overflow(node)) return;
  if (const Number exact = fold_integers(node.op, number(0), number(1));
      !Range{exact, exact}.fits(DType::I64))
    refuse("arithmetic on Python integers gives {:.4g}, which overflows 64 bits; make one a float", exact);
}

// Appends a stage's nodes to `taken`. Those that become inputs are its results, and `checked` gets those that
// must be computed all the same.
void take_from_stage(Graph& graph, Stage& stage, std::span<const bool> weak, Formula& taken,
                     std::vector<NodeId>& checked) {
  const std::vector<bool> is_scalar = find_scalar_nodes(stage, weak);
  const auto first = static_cast<NodeId>(taken.nodes.size());
  const std::size_t earlier_count = taken.results.size();
  for (NodeId id = 0; id < std::ssize(is_scalar); ++id) {
    FormulaNode& node = taken.nodes.emplace_back(stage.formula.nodes[id]);
    for (NodeId& argument : node.arguments) argument += argument == no_node ? 0 : first;
    if (!is_scalar[id]) continue;
    if (node.op == Op::Read) {
      const Use& use = stage.inputs[node.immediate];
      node.immediate =
          (words_per_scalar * use.tensor) + (use.accesses.empty() ? 0 : use.accesses[0].offset.fixed());
    }
    if (converts_integer(node, taken) || can_overflow(node)) checked.push_back(first + id);
    if (!narrows_from_64_bits(node, taken) || std::ssize(graph.tensors) >= max_operands) continue;
    stage.formula.nodes[id] = {.op = Op::Read, .type = node.type, .immediate = stage.inputs.size()};
    stage.inputs.push_back({.tensor = static_cast<int>(graph.tensors.size())});
    graph.tensors.push_back({.name = fmt::format("scalar.{}", taken.results.size() + 1), .type = node.type});
    taken.results.push_back(first + id);
  }
  if (taken.results.size() > earlier_count) stage = tidy(std::move(stage));
}

}  // namespace

Formula take_scalar_arithmetic(Graph& graph, std::span<const bool> weak) {
  if (std::ranges::count(weak, true) == 0) return {};
  Formula taken;
  std::vector<NodeId> checked;
  for (Stage& stage : graph.stages) take_from_stage(graph, stage, weak, taken, checked);
  const std::size_t count = taken.results.size();
  taken.results.insert(taken.results.end(), checked.begin(), checked.end());
  taken = remove_dead_nodes(std::move(taken));
  taken.results.resize(count);
  return taken;
}

ScalarBits compute_scalars(const Formula& formula, std::span<const u64> scalars) {
  SmallVector<u64, 32> values;
  for (const FormulaNode& node : formula.nodes) {
    if (node.op == Op::Constant || node.op == Op::Read) {
      values.push_back(node.op == Op::Read ? scalars[node.immediate] : node.immediate);
      continue;
    }
    std::array<u64, 4> arguments{};
    std::ranges::transform(node.arguments, arguments.begin(),
                           [&](NodeId id) { return id == no_node ? 0 : values[id]; });
    check_integer(node, formula, arguments);
    values.push_back(
        evaluate(node.op, node.type, formula.nodes[node.arguments[0]].type, arguments, node.immediate));
  }
  ScalarBits results;
  for (const NodeId id : formula.results) results.push_back(values[id]);
  return results;
}

}  // namespace kirsch::core
