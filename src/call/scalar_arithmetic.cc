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
      const int tensor = stage.inputs[node.immediate].tensor;
      is_scalar.push_back(tensor < std::ssize(weak) && weak[tensor]);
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

}  // namespace

Formula take_scalar_arithmetic(Graph& graph, std::span<const bool> weak) {
  if (std::ranges::count(weak, true) == 0) return {};
  Stage& stage = graph.stages.back();
  const std::vector<bool> is_scalar = find_scalar_nodes(stage, weak);
  Formula taken{.nodes = stage.formula.nodes};
  std::vector<NodeId> checked;
  for (NodeId id = 0; id < std::ssize(taken.nodes); ++id) {
    FormulaNode& node = taken.nodes[id];
    if (node.op == Op::Read) node.immediate = stage.inputs[node.immediate].tensor;
    if (is_scalar[id] && (converts_integer(node, taken) || can_overflow(node))) checked.push_back(id);
    if (!is_scalar[id] || !narrows_from_64_bits(node, taken) || std::ssize(graph.tensors) >= max_operands)
      continue;
    stage.formula.nodes[id] = {.op = Op::Read, .type = node.type, .immediate = stage.inputs.size()};
    stage.inputs.push_back({.tensor = static_cast<int>(graph.tensors.size())});
    graph.tensors.push_back({.name = fmt::format("scalar.{}", taken.results.size() + 1), .type = node.type});
    taken.results.push_back(id);
  }
  const std::size_t count = taken.results.size();
  if (count > 0) stage = tidy(std::move(stage));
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
