#include "math/run_formula.h"

#include <algorithm>
#include <cstring>

#include "emit/x86.h"
#include "interpret/evaluate.h"
#include "runtime/thread_pool.h"
#include "target/target.h"

namespace kirsch::core {
namespace {

// Two vectors a trip, node by node, so that their dependency chains overlap.
constexpr int vectors_per_trip = 2;

ir::Function loop_over_arrays(const Formula& formula, int lanes) {
  ir::Function function = {{"first", "second", "output", "trips"}, 4, {}, {}};
  const auto address = [&](int parameter, DType type) {
    return ir::Address{{parameter}, 0, i64{lanes} * bytes_of(type)};
  };
  const ir::Lanes all = {0, {{}, lanes}};
  std::vector<std::array<ir::Vec, vectors_per_trip>> vectors(formula.nodes.size());
  ir::Loop loop = {{ir::Reg{3}}, {}};
  for (std::size_t id = 0; id < formula.nodes.size(); ++id) {
    const FormulaNode& node = formula.nodes[id];
    for (int copy = 0; copy < vectors_per_trip; ++copy) {
      if (node.op != Op::Constant || copy == 0) function.vectors.push_back({node.type, lanes});
      const ir::Vec result = vectors[id][copy] = {static_cast<int>(function.vectors.size()) - 1};
      if (node.op == Op::Constant) {
        function.vectors.back().constant = node.immediate;
      } else if (node.op == Op::Read) {
        const ir::Address source = address(static_cast<int>(node.immediate), node.type);
        loop.body.push_back({ir::Load{result, source, bytes_of(node.type), all}});
      } else {
        ir::Compute compute = {result, node.op, {}, node.immediate};
        for (int i = 0; i < 4 && node.arguments[i] != no_node; ++i) {
          compute.arguments[i] = vectors[node.arguments[i]][copy];
        }
        loop.body.push_back({compute});
      }
    }
  }
  const DType type = formula.nodes[formula.results[0]].type;
  for (const ir::Vec result : vectors[formula.results[0]]) {
    loop.body.push_back({ir::Store{result, address(2, type), bytes_of(type), all}});
  }
  function.body.push_back({std::move(loop)});
  return function;
}

}  // namespace

std::vector<u64> evaluate_nodes(const Formula& formula, std::span<const u64> operands) {
  std::vector<u64> values;
  values.reserve(formula.nodes.size());
  for (const FormulaNode& node : formula.nodes) {
    if (node.op == Op::Constant || node.op == Op::Read) {
      values.push_back(node.op == Op::Read ? operands[node.immediate] : node.immediate);
      continue;
    }
    std::array<u64, 4> arguments = {};
    for (int i = 0; i < 4 && node.arguments[i] != no_node; ++i) arguments[i] = values[node.arguments[i]];
    values.push_back(
        evaluate(node.op, node.type, formula.nodes[node.arguments[0]].type, arguments, node.immediate));
  }
  return values;
}

CompiledFormula::CompiledFormula(const Formula& formula, Isa isa)
    : result_bytes_(bytes_of(formula.nodes[formula.results[0]].type)) {
  const bool is_wide =
      std::ranges::any_of(formula.nodes, [](const FormulaNode& node) { return bytes_of(node.type) == 8; });
  const int lanes = vector_bytes_of(isa) / (is_wide ? 8 : 4);
  elements_per_trip_ = lanes * vectors_per_trip;
  code_ = compile_x86({{loop_over_arrays(formula, lanes)}}, isa);
}

void CompiledFormula::run(const void* first, const void* second, void* output, i64 length) const {
  const std::array<u64, 4> parameters = {reinterpret_cast<u64>(first), reinterpret_cast<u64>(second),
                                         reinterpret_cast<u64>(output),
                                         static_cast<u64>(length / elements_per_trip_)};
  code_->call(parameters, thread_pool());
}

std::vector<u64> CompiledFormula::run(std::span<const std::array<u64, 2>> calls) const {
  const i64 length = (std::ssize(calls) + length_step - 1) / length_step * length_step;
  std::array<std::vector<char>, 3> arrays;
  for (std::vector<char>& array : arrays) array.resize(length * result_bytes_);
  for (std::size_t i = 0; i < calls.size(); ++i) {
    for (const int k : {0, 1}) std::memcpy(&arrays[k][i * result_bytes_], &calls[i][k], result_bytes_);
  }
  run(arrays[0].data(), arrays[1].data(), arrays[2].data(), length);
  std::vector<u64> results(calls.size());
  for (std::size_t i = 0; i < calls.size(); ++i)
    std::memcpy(&results[i], &arrays[2][i * result_bytes_], result_bytes_);
  return results;
}

}  // namespace kirsch::core
