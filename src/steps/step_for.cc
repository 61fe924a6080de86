#include "base/match.h"
#include "narrow/narrow.h"
#include "steps/resolve.h"

namespace kirsch::core {
namespace {

Argument level_argument(std::string keyword, int level, const Target& target) {
  if (!target.abilities().has_caches) return {std::move(keyword), i64{level}};
  return {std::move(keyword), target.levels[level].name};
}

Step loop_step(const LoopAction& action, const Spec& spec, const Names& names) {
  Step step{spec.operation->is_reduction(action.sizes[0].index) ? "split" : "tile", {}};
  for (const auto [index, size] : action.sizes) step.arguments.push_back({names.indices[index], size});
  add_flag(step, "parallel", action.is_parallel);
  if (action.threads != 0) {
    // Alone, the option would be taken for the size of an index of its name.
    const auto named = std::ranges::find(names.indices, "threads");
    if (named != names.indices.end() &&
        std::ranges::count(step.arguments, "threads", &Argument::keyword) == 0)
      step.arguments.push_back({"threads", spec.sizes[named - names.indices.begin()]});
    step.arguments.push_back({"threads", i64{action.threads}});
  }
  add_flag(step, "balanced", action.is_balanced);
  add_flag(step, "ladder", action.is_ladder);
  if (action.masked.index >= 0) {
    step.arguments.push_back({"lanes", names.indices[action.masked.index]});
    step.arguments.push_back({"width", action.masked.size});
  }
  std::string prefetched;
  for (int number = 0; number < std::min(spec.operand_count(), 64); ++number) {
    if (contains(action.prefetched, number))
      prefetched += (prefetched.empty() ? "" : ",") + names.operands[number];
  }
  if (!prefetched.empty()) step.arguments.push_back({"prefetch", prefetched});
  if (action.unroll != 0) step.arguments.push_back({"unroll", i64{action.unroll}});
  if (action.is_peeled) step.arguments.push_back({"peel", *action.is_peeled});
  return step;
}

Step move_step(const MoveAction& action, const Names& names, const Target& target) {
  Step step{action.operand == all_inputs    ? "move_inputs"
            : action.operand == all_outputs ? "move_outputs"
                                            : "move",
            {}};
  if (action.operand >= 0) step.arguments.push_back({"", names.operands[action.operand]});
  step.arguments.push_back(level_argument("", action.level, target));
  if (action.layout.kind == LayoutChoice::Kind::Panels) {
    Panels panels;
    for (const auto [index, width] : action.layout.panels) panels.emplace_back(names.indices[index], width);
    step.arguments.push_back({"layout", panels});
  } else if (action.layout.kind != LayoutChoice::Kind::Same) {
    step.arguments.push_back(
        {"layout",
         std::string(action.layout.kind == LayoutChoice::Kind::RowMajor ? "row_major" : "col_major")});
  }
  add_flag(step, "convert", action.is_converting);
  if (action.lanes_index >= 0) step.arguments.push_back({"lanes", names.indices[action.lanes_index]});
  if (action.width != 0) step.arguments.push_back({"width", i64{action.width}});
  if (action.accumulators > 1) step.arguments.push_back({"accumulators", i64{action.accumulators}});
  add_flag(step, "prefetch", action.is_prefetched);
  add_flag(step, "stream", action.is_streaming);
  return step;
}

Step sweep_step(const SweepAction& action, const Graph& graph) {
  Step step{std::string(name_of(action.kind)), {}};
  if (action.kind == SweepAction::Kind::Blocks) {
    const Stage& stage = graph.stages[action.stage];
    if (&stage != &graph.stages.back())
      step.arguments.push_back({"", graph.tensors[stage.outputs[0].tensor].name});
    step.arguments.push_back({stage.indices[action.index].name, action.size});
  }
  if (action.steps != 0) step.arguments = {{"steps", action.steps}, {"wave", action.size}};
  if (action.strip != 0) step.arguments.push_back({"strip", action.strip});
  add_flag(step, "rows", action.is_by_rows);
  add_flag(step, "parallel", action.is_parallel);
  return step;
}

Step winograd_step(const WinogradTiles& tiles, const Stage& stage) {
  Step step{"winograd", {}};
  for (const auto [position, results] : tiles)
    step.arguments.push_back({stage.indices[position].name, i64{results}});
  return step;
}

}  // namespace

Step step_for(const Action& action, const Spec& spec, const Names& names, const Target& target) {
  const auto tensor_argument = [&](int tensor) {
    return Argument{"", spec.operation->composition->graph.tensors[tensor].name};
  };
  return match(
      action, [](const LeafAction&) { return Step{"leaf", {}}; },
      [&](const LoopAction& loop) { return loop_step(loop, spec, names); },
      [&](const MoveAction& move) { return move_step(move, names, target); },
      [&](const PipelineAction& pipeline) {
        Step step{"pipeline", {}};
        for (const int tensor : pipeline.ends) step.arguments.push_back(tensor_argument(tensor));
        if (pipeline.level >= 0) step.arguments.push_back(level_argument("level", pipeline.level, target));
        return step;
      },
      [&](const RewriteAction& rewrite) {
        if (rewrite.kind == RewriteAction::Kind::Inline)
          return Step{"inline", {tensor_argument(rewrite.tensor)}};
        if (rewrite.kind == RewriteAction::Kind::Winograd)
          return winograd_step(rewrite.tiles, spec.operation->composition->graph.stages[0]);
        const i64 tag = rewrite.uses_ranges ? tag_of_ranges(spec.operation->composition->graph) : 0;
        if (tag != 0) return Step{"narrow", {{"ranges", tag}}};
        if (rewrite.kind == RewriteAction::Kind::Narrow) return Step{"narrow", {}};
        if (rewrite.kind == RewriteAction::Kind::Arrange) return Step{"arrange", {}};
        if (rewrite.kind == RewriteAction::Kind::Expose) return Step{"expose", {}};
        return Step{rewrite.kind == RewriteAction::Kind::Fuse ? "fuse" : "merge", {}};
      },
      [&](const SweepAction& sweep) { return sweep_step(sweep, spec.operation->composition->graph); });
}

}  // namespace kirsch::core
