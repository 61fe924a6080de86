#include "cpu/space/sweep_choices.h"

#include "cpu/space/block_sweeps.h"
#include "cpu/space/stage_groups.h"
#include "graph/passes/work.h"
#include "narrow/narrow.h"
#include "narrow/rewriter.h"
#include "spec/fold.h"
#include "sweep/expose.h"
#include "sweep/plan_scatter.h"
#include "sweep/plan_steps.h"
#include "sweep/regions.h"

namespace kirsch::core {
namespace {

using SweepKind = SweepAction::Kind;

// A smaller stage takes no longer than the calls to its regions would.
constexpr double least_cut_points = 256;
// The share of a cache that a wave's rows may fill, and the fewest points that make up for its calls.
constexpr double wave_l2_share = 0.6;
constexpr double wave_l1_share = 0.7;
constexpr i64 least_wave_points = 2048;
constexpr i64 most_wave_steps = 32;

bool is_worth_cutting(const Stage& stage, const Tensors& tensors) {
  return point_count(stage, ~u64{0}) >= least_cut_points && has_conditions(stage, tensors);
}

// Constants are derived best where `narrow` sees the whole program.
bool narrows_weights(const Graph& graph, const Target& target) {
  return is_worth_narrowing(graph, target) && std::ranges::any_of(graph.stages, [&](const Stage& stage) {
           return is_contraction(stage) && !has_conditions(stage, graph.tensors);
         });
}

void add_waves(const Spec& spec, const Graph& graph, const Target& target, std::vector<Choice>& choices) {
  const std::optional<WaveShape> shape = wave_shape_of(graph);
  if (!shape || shape->steps < 3 || shape->row_bytes == 0) return;
  const i64 least_rows = ceil_div(least_wave_points, std::max<i64>(shape->row_points, 1));
  for (const auto& [level, share] :
       {std::pair(l1_level, wave_l1_share), std::pair(l2_level, wave_l2_share)}) {
    const auto room =
        static_cast<i64>(share * static_cast<double>(target.levels[level].capacity) / shape->row_bytes);
    const i64 rows = std::max(std::min(least_rows, room / 2), room / 4);
    if (rows == 0 || 2 * rows * shape->row_points < least_wave_points) continue;
    i64 steps =
        std::min({(room - rows - 2) / std::max<i64>(shape->lag_rows, 1), most_wave_steps, shape->steps});
    steps = std::min(steps, shape->rows / spec.threads / 4 / std::max<i64>(shape->lag_rows, 1));
    if (steps < 2 || (room >= shape->rows && spec.threads == 1)) continue;
    steps = ceil_div(shape->steps - 1, ceil_div(shape->steps - 1, steps));
    choices.push_back({SweepAction{
        .kind = SweepKind::Recur, .size = rows, .steps = steps, .is_parallel = spec.threads > 1}});
  }
}

void add_stage_choices(const State& state, Graph& graph, std::vector<Choice>& choices) {
  const Stage& stage = graph.stages[0];
  if (is_scatter(stage, graph.tensors)) {
    choices.push_back({SweepAction{SweepKind::Scatter}, {.flags = Form::Settled}});
    if (state.spec.threads > 1)
      choices.push_back(
          {SweepAction{.kind = SweepKind::Scatter, .is_parallel = true}, {.flags = Form::Settled}});
  }
  if (has_conditions(stage, graph.tensors) && is_changed_by_regions(stage, graph.tensors))
    choices.push_back({SweepAction{SweepKind::Regions}, {.flags = Form::Settled}});
}

}  // namespace

bool is_worth_exposing(const Graph& graph, const Target& target) {
  if (!target.abilities().has_caches || has_recurrence(graph) || narrows_weights(graph, target)) return false;
  return may_gain_from_blocks(graph, target) || std::ranges::any_of(graph.stages, [&](const Stage& stage) {
           return is_worth_cutting(stage, graph.tensors) ||
                  (graph.stages.size() > 1 && !is_worth_narrowing(graph, target) &&
                   is_short_sum(stage, graph.tensors));
         });
}

bool add_sweep_choices(const State& state, const Target& target, std::vector<Choice>& choices) {
  const Spec& spec = state.spec;
  const Graph& stages = spec.operation->composition->graph;
  if (is_narrowed(stages)) return false;
  if (has_recurrence(stages)) {
    const Graph graph = unfold(spec, Counters::Placed).placed.graph;
    choices.push_back({SweepAction{SweepKind::Recur}});
    add_waves(spec, graph, target, choices);
    add_batch_blocks(state, graph, target, choices);
    return true;
  }
  if (state.form.has(Form::Settled)) return false;
  const bool is_single = stages.is_exposed && stages.stages.size() == 1;
  if (!state.form.has(Form::Fused)) {
    const bool is_rewritten =
        is_single ? is_changed_by_exposing(unfold(spec).placed.graph) : is_worth_exposing(stages, target);
    if (is_rewritten) {
      choices.push_back({RewriteAction{RewriteAction::Kind::Expose}, {.flags = Form::Fused}});
      // Without its borders cut, a program of bytes is narrowed as a whole.
      return stages.is_exposed || !is_worth_narrowing(stages, target);
    }
    if (!is_single) return false;
  }
  if (!stages.is_exposed) return false;
  Graph graph = unfold(spec).placed.graph;
  if (is_single) add_stage_choices(state, graph, choices);
  if (!state.form.has(Form::Blocked)) add_block_sweeps(state, graph, target, choices);
  return false;
}

}  // namespace kirsch::core
