#include "driver/entry_key.h"

#include "narrow/narrow.h"
#include "schedule/table.h"
#include "steps/steps_of.h"
#include "store/fingerprint.h"
#include "target/dots.h"
#include "target/target_file.h"

namespace kirsch::core {
namespace {

void add_uses(Fingerprint& fingerprint, const std::vector<Use>& uses) {
  fingerprint.add(uses.size());
  for (const Use& use : uses) {
    fingerprint.add(use.tensor, use.fill.has_value(), use.fill.value_or(0));
    for (const Access& access : use.accesses) {
      fingerprint.add(access.offset.hash(), access.reach.hash(), access.terms.size());
      for (const Term& term : access.terms) fingerprint.add(term.index, term.coefficient);
    }
  }
}

// By name, so that a new operation or type changes no stored key.
void add_formula(Fingerprint& fingerprint, const Formula& formula) {
  fingerprint.add(formula.nodes.size());
  for (FormulaNode node : formula.nodes) {
    if (node.op == Op::Require) node.arguments[2] = no_node;  // It changes only a message.
    fingerprint.add(name_of(node.op), name_of(node.type), node.immediate);
    for (const NodeId argument : node.arguments) fingerprint.add(argument);
  }
  if (formula.reduction) fingerprint.add(name_of(formula.reduction->combine), formula.reduction->term);
  for (const NodeId result : formula.results) fingerprint.add(result);
}

// What the program's fingerprint leaves out.
i64 arrays_fingerprint(const Graph& graph) {
  Fingerprint fingerprint;
  for (const TensorInfo& tensor : graph.tensors)
    fingerprint.add(tensor.alignment_bytes, (tensor.is_finite ? 1 : 0) + (tensor.is_packed ? 2 : 0));
  return fingerprint.value();
}

EntryKey key_within(const Fingerprint& context, const Schedule& start) {
  return {.program = program_fingerprint(start),
          .spec = arrays_fingerprint(*start.graph),
          .context = context.value(),
          .threads = start.root->spec.threads};
}

}  // namespace

i64 program_fingerprint(const Schedule& start) {
  Fingerprint fingerprint;
  for (const TensorInfo& tensor : start.graph->tensors) {
    fingerprint.add(tensor.name, name_of(tensor.type), tensor.role, tensor.shape.size());
    for (const Size extent : tensor.shape) fingerprint.add(extent.hash());
    for (const Axis& axis : tensor.layout)
      fingerprint.add(axis.stride.hash(), axis.block, axis.block_stride.hash());
  }
  for (const Stage& stage : start.graph->stages) {
    fingerprint.add(stage.indices.size());
    for (const IndexInfo& index : stage.indices)
      fingerprint.add(index.name, index.size.hash(), index.is_reduction);
    add_uses(fingerprint, stage.inputs);
    add_uses(fingerprint, stage.outputs);
    add_formula(fingerprint, stage.formula);
  }
  if (start.graph->is_fast) fingerprint.add("fast");
  return fingerprint.add(print_chain(steps_of(start))).value();
}

EntryKey key_of(const Schedule& start, const SearchOptions& options) {
  // A target's name changes no cost, nor do its features, but for its dots.
  Target target = *start.target;
  target.name.clear();
  target.features.clear();
  // Nor do cores that are alike, and have one thread each.
  if (start.root->spec.threads == 1 || (target.cores.size() == 1 && target.cores[0].threads_per_core == 1))
    target.cores.clear();
  const auto tile_sizes =
      target.model == Model::Toy ? options.tile_sizes : SearchOptions::TileSizes::PowersOfTwo;
  Fingerprint context;
  context.add(print_target_file(target), tile_sizes, model_version);
  for (const DotInstruction& each : dots_of(target.isa, start.target->features))
    context.add(info_of(each.dot).name);
  for (const TensorInfo& tensor : start.graph->tensors) {
    if (tensor.values) context.add(tensor.values->least, tensor.values->most);
  }
  if (const i64 tag = tag_of_ranges(*start.graph); tag != 0) context.add(tag);
  for (const Stage& stage : start.graph->stages) {
    for (const FormulaNode& node : stage.formula.nodes) context.add(node.fusing);
  }
  return key_within(context, start);
}

EntryKey tuned_key_of(const Schedule& start) {
  Fingerprint machine;
  machine.add(start.target->model == Model::Toy ? "toy" : name_of(start.target->isa));
  for (const Level& level : start.target->levels) machine.add(level.capacity);
  return key_within(machine, start);
}

}  // namespace kirsch::core
