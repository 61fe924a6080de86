#include "sweep/accumulation.h"

#include "graph/passes/stage_builder.h"
#include "sweep/halves.h"

namespace kirsch::core {

Accumulation::Accumulation(Stage stage, int tasks, Itinerary& itinerary)
    : stage_(std::move(stage)), tasks_(tasks), itinerary_(itinerary) {
  const Formula& formula = stage_.formula;
  if (tasks == 1 && formula.results.size() == 1 && formula.nodes[formula.results[0]].op == Op::Reduced)
    return;
  Shape shape = {tasks};
  for (const Size extent : parallel_extents(stage_)) shape.push_back(extent);
  buffer_ = itinerary.add_task_buffer(itinerary.tensors[stage_.outputs[0].tensor].name + ".sums",
                                      accumulator_type(stage_), shape);
}

Use Accumulation::results(Size task) const {
  if (buffer_ < 0) return stage_.outputs[0];
  Use use = over_parallel_indices(stage_, buffer_);
  use.accesses.insert(use.accesses.begin(), Access{.offset = task});
  return use;
}

Use Accumulation::earlier_results(Size task) {
  Use use = results(task);
  use.tensor = itinerary_.add_alias(use.tensor);
  return use;
}

void Accumulation::start(Size task, Leg& outer) {
  StageBuilder builder(stage_.indices);
  const DType type = accumulator_type(stage_);
  builder.write(results(task),
                builder.nodes().constant_bits(identity_of(stage_.formula.reduction->combine, type), type));
  append_part(itinerary_, outer, {builder.finish_in_place()});
}

void Accumulation::finish(Leg& outer) {
  if (buffer_ < 0) return;
  Stage finishing = epilogue_from(stage_, results(0));
  if (tasks_ > 1) {
    std::vector<IndexInfo> indices = finishing.indices;
    Use each = results(0);
    each.accesses[0] = Access::of_index(static_cast<int>(indices.size()));
    indices.push_back({"task", tasks_, true});
    finishing = with_term(
        stage_, indices, [&](StageBuilder& builder) { return builder.read(each, accumulator_type(stage_)); });
  }
  append_part(itinerary_, outer, {std::move(finishing)});
}

void append_part(Itinerary& itinerary, Leg& outer, std::vector<Stage> stages,
                 const std::vector<int>& locals) {
  if (!stages.empty())
    itinerary.add_part(outer.legs.emplace_back(), std::move(stages), Itinerary::Conditions::Exposed, locals);
}

std::vector<int> locals_of(std::span<const Stage> stages, const std::vector<Stage>& all,
                           const std::vector<TensorInfo>& tensors) {
  std::map<int, int> reads;
  for (const Stage& stage : all) {
    for (const Use& use : stage.inputs) ++reads[use.tensor];
  }
  for (const Stage& stage : stages) {
    for (const Use& use : stage.inputs) --reads[use.tensor];
  }
  std::vector<int> locals;
  for (const Stage& stage : stages) {
    for (const Use& use : stage.outputs) {
      if (tensors[use.tensor].role == Role::Intermediate && reads[use.tensor] == 0)
        locals.push_back(use.tensor);
    }
  }
  return locals;
}

Leg nested(std::vector<Leg> legs) {
  for (; legs.size() > 1; legs.pop_back()) legs[legs.size() - 2].legs.push_back(std::move(legs.back()));
  return std::move(legs[0]);
}

Leg new_tasks(int tasks, Itinerary& itinerary) {
  if (tasks == 1) return {};
  return {
      .turn = itinerary.new_symbol({.most = tasks - 1, .name = "task"}), .count = tasks, .is_parallel = true};
}

}  // namespace kirsch::core
