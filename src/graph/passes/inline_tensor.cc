#include "graph/passes/inline_tensor.h"

#include <algorithm>
#include <limits>

#include "graph/passes/recompute.h"
#include "graph/passes/stage_builder.h"
#include "graph/passes/stage_merger.h"

namespace kirsch::core {
namespace {

const std::string& name_of_stage(const Graph& graph, int stage) {
  return graph.tensors[graph.stages[stage].outputs[0].tensor].name;
}

std::string why_read_stays(const Graph& graph, const Stage& reader, const Use& read,
                           const Stage& derivation) {
  if (element_count(graph.tensors[read.tensor].shape) == 0) return "it has no elements";
  const std::string& name = graph.tensors[reader.outputs[0].tensor].name;
  if (std::ranges::any_of(read.accesses, [](const Access& access) { return access.reach != 0; })) {
    return fmt::format("'{}' reads it at a computed position", name);
  }
  const std::optional<Alignment> alignment =
      align(reader.indices, read, derivation.indices, derivation.outputs[0]);
  if (!alignment) {
    return fmt::format("'{}' reads it in pieces that do not line up with those that it is written in", name);
  }
  if (!keeps_blocks_whole(reader, alignment->reader, graph.tensors) ||
      !keeps_blocks_whole(derivation, alignment->writer, graph.tensors)) {
    return fmt::format("'{}' would cut across the blocks of a blocked tensor", name);
  }
  if (std::ssize(reader.inputs) + std::ssize(reader.outputs) + std::ssize(derivation.inputs) + max_rank >
      max_operands) {
    return fmt::format("'{}' would have more than {} operands", name, max_operands);
  }
  return fmt::format("'{}' pads it, and it reads at computed positions, which do not exist in the padding",
                     name);
}

std::optional<std::string> recompute_in_readers(Graph& graph, int tensor, const Stage& derivation) {
  const Derivations derivations = {{tensor, derivation}};
  for (Stage& stage : graph.stages) {
    stage = recompute_inputs(std::move(stage), derivations, graph.tensors, PaddedReads::TestPosition);
    const auto read = std::ranges::find(stage.inputs, tensor, &Use::tensor);
    if (read != stage.inputs.end()) return why_read_stays(graph, stage, *read, derivation);
  }
  return std::nullopt;
}

std::optional<std::string> make_readers_epilogues(Graph& graph, int tensor) {
  StageMerger merger(std::move(graph));
  for (const Port reader : merger.wiring(tensor).readers) {
    const auto because = [&](std::string_view cause) {
      return fmt::format("it is a reduction, and '{}' cannot be its epilogue: {}",
                         name_of_stage(merger.graph(), reader.stage), cause);
    };
    switch (merger.merge_with_writer(reader)) {
      case StageMerger::Outcome::Merged:
        break;
      case StageMerger::Outcome::TwoReductions:
        return because("that is a reduction too");
      case StageMerger::Outcome::DifferentPoints:
        return because("it does not read each element exactly once, in order");
      case StageMerger::Outcome::CutsBlocks:
        return because("it would cut across the blocks of a blocked tensor");
      case StageMerger::Outcome::Cycle:
        return because("other stages must run between the two");
      case StageMerger::Outcome::TooManyOperands:
        return because(fmt::format("together they have more than {} operands", max_operands));
    }
  }
  graph = merger.finish();
  return std::nullopt;
}

// On failure, `graph` is left unusable.
std::optional<std::string> try_inline(Graph& graph, int tensor) {
  const TensorInfo info = graph.tensors.at(tensor);
  if (info.role != Role::Intermediate)
    return fmt::format("'{}' is not an intermediate; only a `let` can be inlined", info.name);
  const Port writer = wiring_of(graph)[tensor].writer;
  if (writer.stage < 0) return fmt::format("'{}' is inlined already", info.name);
  const Stage& stage = graph.stages[writer.stage];
  const std::optional<Stage> derivation =
      extract(stage, {stage.formula.results[writer.operand]}, {stage.outputs[writer.operand]}, {},
              std::numeric_limits<std::size_t>::max());
  const std::optional<std::string> cause = derivation ? recompute_in_readers(graph, tensor, tidy(*derivation))
                                                      : make_readers_epilogues(graph, tensor);
  if (cause) return fmt::format("'{}' cannot be inlined: {}", info.name, *cause);
  graph = remove_dead_stages(std::move(graph));
  return std::nullopt;
}

}  // namespace

std::optional<std::string> why_not_inline(const Graph& graph, int tensor) {
  Graph copy = graph;
  return try_inline(copy, tensor);
}

Graph inline_tensor(Graph graph, int tensor) {
  if (const std::optional<std::string> cause = try_inline(graph, tensor)) refuse("inline: {}", *cause);
  return graph;
}

}  // namespace kirsch::core
