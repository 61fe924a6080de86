#include "narrow/inline_weights.h"

#include <algorithm>

#include "graph/passes/dataflow.h"
#include "graph/passes/recompute.h"
#include "graph/passes/stage_builder.h"
#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"

namespace kirsch::core {
namespace {

// A derivation grows as others are inlined into it; a bound keeps the pass linear.
constexpr std::size_t most_weight_nodes = 256;

bool reads_only_constants(const Stage& stage, const Tensors& tensors) {
  return std::ranges::all_of(stage.inputs, [&](const Use& use) {
    return tensors[use.tensor].role == Role::Constant || tensors[use.tensor].role == Role::Counter;
  });
}

// Counters alone give the shifts that unpack a constant.
bool is_worth_inlining(const Stage& derivation, const Tensors& tensors) {
  const auto is_narrow = [&](const Use& use) { return bytes_of(tensors[use.tensor].type) < 4; };
  const auto is_float_function = [](const FormulaNode& node) {
    return is_float(node.type) && is_costly(node);
  };
  const TensorInfo& result = tensors[derivation.outputs[0].tensor];
  if (std::ranges::count(derivation.formula.nodes, Op::Require, &FormulaNode::op) != 0) return false;
  // A float that is an output must have the same bits wherever it is read.
  return is_integer(result.type) ||
         (result.role == Role::Intermediate && std::ranges::any_of(derivation.inputs, is_narrow) &&
          std::ranges::count_if(derivation.formula.nodes, is_float_function) <= 1);
}

// Those that a reduction reads along one of its indices.
Derivations weights_of(const Stage& stage, const Derivations& derivations) {
  Derivations weights;
  for (const Use& use : stage.inputs) {
    const auto found = derivations.find(use.tensor);
    const bool is_wanted =
        !stage.formula.reduction || (varying_indices(use, stage) & indices_of_level(stage, 0)) != 0;
    if (found != derivations.end() && is_wanted) weights.insert(*found);
  }
  return weights;
}

}  // namespace

Graph inline_weights(Graph graph) {
  Derivations derivations;
  for (Stage& stage : graph.stages) {
    const Derivations weights = weights_of(stage, derivations);
    Stage inlined =
        weights.empty() ? stage : recompute_inputs(stage, weights, graph.tensors, PaddedReads::Keep);
    if (stage.formula.reduction) {
      stage = std::move(inlined);
      continue;
    }
    for (std::size_t number = 0; number < inlined.outputs.size(); ++number) {
      const Use& output = inlined.outputs[number];
      std::optional<Stage> derivation =
          extract(inlined, {inlined.formula.results[number]}, {output}, {}, most_weight_nodes);
      if (derivation && reads_only_constants(*derivation, graph.tensors) &&
          is_worth_inlining(*derivation, graph.tensors))
        derivations.emplace(output.tensor, tidy(*std::move(derivation)));
    }
  }
  return remove_dead_stages(std::move(graph));
}

}  // namespace kirsch::core
