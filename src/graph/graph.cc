#include "graph/graph.h"

#include <algorithm>

namespace kirsch::core {
namespace {

template <class Named>
bool equal_but_for_name(Named a, const Named& b) {
  a.name = b.name;
  if constexpr (requires { a.values; }) a.values = b.values;
  return a == b;
}

// Here and below, a new field stops the binding from compiling.
bool are_stages_alike(const Stage& a, const Stage& b) {
  const auto& [indices, inputs, outputs, formula, orders] = a;
  return inputs == b.inputs && outputs == b.outputs && formula == b.formula && orders == b.orders &&
         std::ranges::equal(indices, b.indices, equal_but_for_name<IndexInfo>);
}

}  // namespace

std::size_t UseHash::operator()(const Use& use) const {
  u64 hash = mix_hash(use.fill.value_or(1), use.tensor);
  for (const Access& access : use.accesses) {
    hash = mix_hash(hash, access.offset.hash());
    for (const Term& term : access.terms) hash = mix_hash(mix_hash(hash, term.index + 1), term.coefficient);
  }
  return hash;
}

bool are_alike(const Graph& a, const Graph& b) {
  const auto& [tensors, stages, checks, symbols, requirements, is_exposed, is_fast] = a;
  return checks.size() == b.checks.size() && is_exposed == b.is_exposed && is_fast == b.is_fast &&
         symbols == b.symbols &&
         std::ranges::equal(requirements, b.requirements, {}, &Requirement::never_negative,
                            &Requirement::never_negative) &&
         std::ranges::equal(tensors, b.tensors, equal_but_for_name<TensorInfo>) &&
         std::ranges::equal(stages, b.stages, are_stages_alike);
}

StageRange unit_from(const std::vector<Stage>& stages, int first, std::size_t depth) {
  const auto recurrence_of = [&](int stage) {
    return stages[stage].orders.size() > depth ? stages[stage].orders[depth].recurrence : -1;
  };
  int end = first + 1;
  while (recurrence_of(first) >= 0 && end < std::ssize(stages) && recurrence_of(end) == recurrence_of(first))
    ++end;
  return {first, end};
}

bool has_recurrence(const Graph& graph) {
  return std::ranges::any_of(graph.stages, [](const Stage& stage) { return !stage.orders.empty(); });
}

void check_sizes(const Graph& graph, std::span<const i64> values) {
  for (const Symbol& symbol : graph.symbols) {
    const i64 value = values[symbol.number];
    if (value < symbol.least)
      refuse("the size '{}' is {}, and must be at least {}", symbol.name, value, symbol.least);
    if (value > symbol.most)
      refuse("the size '{}' is {}, and must be at most {}", symbol.name, value, symbol.most);
  }
  for (const Requirement& requirement : graph.requirements) {
    if (evaluate(requirement.never_negative, values) < 0) refuse("{}", requirement.failure);
  }
}

TensorInfo at_sizes(TensorInfo tensor, std::span<const i64> values) {
  for (Size& extent : tensor.shape) extent = evaluate(extent, values);
  for (Axis& axis : tensor.layout)
    axis = {evaluate(axis.stride, values), axis.block, evaluate(axis.block_stride, values)};
  return tensor;
}

Graph at_sizes(Graph graph, std::span<const i64> values) {
  check_sizes(graph, values);
  for (TensorInfo& tensor : graph.tensors) tensor = at_sizes(std::move(tensor), values);
  for (Stage& stage : graph.stages) {
    for (IndexInfo& index : stage.indices) index.size = evaluate(index.size, values);
    for (Use& use : stage.inputs) {
      for (Access& access : use.accesses)
        access = {access.terms, evaluate(access.offset, values), evaluate(access.reach, values)};
    }
  }
  graph.symbols.clear();
  graph.requirements.clear();
  return graph;
}

Sizes typical_values(const Graph& graph) {
  Sizes values;
  for (const Symbol& symbol : graph.symbols) values.push_back(symbol.typical);
  return values;
}

Graph at_typical_sizes(Graph graph) {
  if (graph.symbols.empty()) return graph;
  const Sizes values = typical_values(graph);
  return at_sizes(std::move(graph), values);
}

}  // namespace kirsch::core
