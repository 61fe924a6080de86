#include "cpu/space/sweep_choices.h"

#include <bit>
#include <cmath>

#include "cpu/space/block_sweeps.h"
#include "cpu/space/stage_groups.h"
#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"
#include "ir/stride.h"
#include "narrow/narrow.h"
#include "spec/fold.h"
#include "sweep/expose.h"
#include "sweep/plan_scatter.h"
#include "sweep/plan_steps.h"
#include "sweep/recurrence.h"
#include "sweep/regions.h"
#include "sweep/share_divisors.h"
#include "sweep/tuples.h"

namespace kirsch::core {
namespace {

using SweepKind = SweepAction::Kind;

// A smaller stage takes no longer than the calls to its regions would.
constexpr double least_cut_points = 256;
// The share of a cache that a wave's rows may fill, and the fewest points that make up for its calls.
constexpr double wave_l3_share = 0.25;
constexpr double wave_l2_share = 0.6;
constexpr double wave_l1_share = 0.7;
constexpr double least_wave_points = 1024;
// A third level holds waves only if its lines cost at most this share of memory's.
constexpr double near_l3_share = 0.5;
constexpr i64 ample_wave_steps = 12;
constexpr i64 least_strip = 16;
constexpr i64 most_wave_steps = 32;
// Conditions on more counters than this, which a tile has moved, make regions that all vary at run time.
constexpr int most_searched_counters = 6;
constexpr i64 least_row_points = 48;
// Rows are shared among threads if they have this many points for each cycle of a fork.
constexpr double shared_points_per_cycle = 4;
// Waves, which fork twice for their steps, are compared with one thread unless they have this many.
constexpr double sure_points_per_cycle = 32;

bool is_worth_cutting(const Stage& stage, const Tensors& tensors) {
  return point_count(stage, ~u64{0}) >= least_cut_points && has_conditions(stage, tensors);
}

// Constants are derived best where `narrow` sees the whole program.
bool narrows_weights(const Graph& graph, const Target& target) {
  return is_worth_narrowing(graph, target) && std::ranges::any_of(graph.stages, [&](const Stage& stage) {
           return is_contraction(stage) && !has_conditions(stage, graph.tensors);
         });
}

// Waves that fit in so many bytes, of rows that are `strip` columns wide, or whole.
std::optional<SweepAction> waves_within(double bytes, const WaveShape& shape, i64 strip, int threads) {
  const double share = strip == 0 ? 1 : static_cast<double>(strip) / static_cast<double>(shape.columns);
  const auto least_rows = static_cast<i64>(
      std::ceil(least_wave_points / std::max(share * static_cast<double>(shape.row_points), 1.0)));
  const auto room = static_cast<i64>(bytes / (share * shape.row_bytes));
  const auto roomy_rows =
      static_cast<i64>(std::bit_floor<u64>(std::max(std::min(4 * least_rows, room / 2), room / 4)));
  const i64 rows = std::max(roomy_rows, least_rows);
  i64 steps = std::min({(room - rows - 2) / shape.lag_rows, most_wave_steps, shape.steps,
                        shape.rows / threads / 4 / shape.lag_rows});
  if (strip != 0 && shape.lag_columns != 0) steps = std::min(steps, strip / 2 / shape.lag_columns);
  if (steps < (rows > roomy_rows ? ample_wave_steps : 2)) return std::nullopt;
  steps = ceil_div(shape.steps - 1, ceil_div(shape.steps - 1, steps));
  return SweepAction{
      .kind = SweepKind::Recur, .size = rows, .steps = steps, .strip = strip, .is_parallel = threads > 1};
}

// For the first level that holds several steps of a wave, but not all of one step. Rows so long that the
// second holds only a few are cut into strips.
std::optional<SweepAction> waves_for(const Spec& spec, const WaveShape& shape, const Target& target) {
  if (shape.steps < 3 || shape.row_bytes == 0 || shape.lag_rows == 0) return std::nullopt;
  const double first = wave_l1_share * static_cast<double>(target.levels[l1_level].capacity);
  const double second = wave_l2_share * static_cast<double>(target.levels[l2_level].capacity);
  const auto fits = [&](double bytes) {
    return spec.threads == 1 && shape.row_bytes * static_cast<double>(shape.rows) <= bytes;
  };
  if (fits(first)) return std::nullopt;
  std::optional<SweepAction> best = waves_within(first, shape, 0, spec.threads);
  if (best || fits(second)) return best;
  best = waves_within(second, shape, 0, spec.threads);
  for (i64 strips = 2; (!best || best->steps < std::min(ample_wave_steps, shape.steps / 2)) &&
                       shape.columns / strips >= least_strip;
       strips *= 2) {
    const std::optional<SweepAction> narrower =
        waves_within(second, shape, round_up(ceil_div(shape.columns, strips), least_strip), spec.threads);
    if (narrower && (!best || narrower->steps > best->steps)) best = narrower;
  }
  return best;
}

void add_steps(const Spec& spec, const Graph& graph, const Target& target, std::vector<Choice>& choices) {
  const std::optional<WaveShape> shape = wave_shape_of(graph);
  const std::optional<SweepAction> waves = shape ? waves_for(spec, *shape, target) : std::nullopt;
  if (!waves) return choices.push_back({SweepAction{SweepKind::Recur}});
  choices.push_back({*waves});
  // Strips start a stream in memory for each short row, so whole rows in the third level may be faster.
  const double third = wave_l3_share * static_cast<double>(target.levels[l3_level].capacity) / spec.threads;
  const bool is_near =
      target.levels[l3_level].line_cost <= near_l3_share * target.levels[memory_level].line_cost;
  if (const auto whole =
          waves->strip != 0 && is_near ? waves_within(third, *shape, 0, spec.threads) : std::nullopt)
    choices.push_back({*whole});
  if (waves->is_parallel && static_cast<double>(shape->rows * shape->row_points * waves->steps) <
                                sure_points_per_cycle * target.core.fork_cycles)
    choices.push_back({SweepAction{SweepKind::Recur}});
}

// Cuts after the first of two recurrences, if it has vectors. Each then has blocks and waves of its own.
std::optional<PipelineAction> recurrences_apart(const Graph& graph) {
  constexpr i64 least_vector_points = 4;
  const auto recurs = [](const Stage& stage) { return !stage.orders.empty(); };
  const auto stages = graph.stages.begin();
  const auto [first, end] =
      unit_from(graph.stages, static_cast<int>(std::ranges::find_if(graph.stages, recurs) - stages));
  if (std::none_of(stages + end, graph.stages.end(), recurs) ||
      Recurrence({stages + first, stages + end}).step_points() < least_vector_points)
    return std::nullopt;
  return PipelineAction{.ends = {stages[end - 1].outputs[0].tensor}};
}

// Cuts a program of many recurrences before every few, since each way to take them looks at all the rest. No
// cut parts a long history from its readers, with which it would be stored only a few steps deep.
PipelineAction recurrences_in_few(const Graph& graph) {
  constexpr int most_together = 4;
  constexpr double most_parted_bytes = 16 << 20;
  const std::vector<Lifetime> lifetimes = lifetimes_of(graph);
  PipelineAction action;
  int count = 0;
  int last_reader = -1;
  for (int first = 0; first < std::ssize(graph.stages); first = unit_from(graph.stages, first).end) {
    if (graph.stages[first].orders.empty()) continue;
    if (++count > most_together && last_reader < first) {
      action.ends.push_back(graph.stages[first - 1].outputs[0].tensor);
      count = 1;
    }
    const int end = unit_from(graph.stages, first).end;
    for (const Stage& stage : std::span(graph.stages).subspan(first, end - first)) {
      for (const Use& use : stage.outputs) {
        if (typical_bytes(graph.tensors[use.tensor]) > most_parted_bytes)
          last_reader = std::max(last_reader, lifetimes[use.tensor].last_stage);
      }
    }
  }
  return action.ends.size() > 1 ? action : PipelineAction{};
}

// Whether an elementwise stage is long along its innermost index, and nothing is transposed there.
bool has_long_rows(const Stage& stage, const Tensors& tensors) {
  const int inner = static_cast<int>(stage.indices.size()) - 1;
  const auto is_near = [&](const Use& use) {
    return std::abs(stride_along(use, inner, tensors)) <= most_interleaved;
  };
  return inner >= 0 && !stage.formula.reduction &&
         typical_extent(stage.indices[inner].size) >= least_row_points &&
         std::ranges::all_of(stage.inputs, is_near) && std::ranges::all_of(stage.outputs, is_near);
}

// Returns whether regions are sure to beat the stage as it stands.
bool add_stage_choices(const State& state, Graph& graph, const Target& target, std::vector<Choice>& choices) {
  const Stage& stage = graph.stages[0];
  if (is_scatter(stage, graph.tensors)) {
    choices.push_back({SweepAction{SweepKind::Scatter}, {.flags = Form::Settled}});
    if (state.spec.threads > 1)
      choices.push_back(
          {SweepAction{.kind = SweepKind::Scatter, .is_parallel = true}, {.flags = Form::Settled}});
  }
  if (!has_conditions(stage, graph.tensors) || !is_changed_by_regions(stage, graph.tensors)) return false;
  const bool has_rows = has_long_rows(stage, graph.tensors);
  const double points = point_count(stage, ~u64{0});
  const bool is_shared =
      has_rows && state.spec.threads > 1 && points >= shared_points_per_cycle * target.core.fork_cycles;
  choices.push_back(
      {SweepAction{.is_parallel = is_shared, .is_by_rows = has_rows}, {.flags = Form::Settled}});
  return has_rows;
}

}  // namespace

bool is_worth_exposing(const Graph& graph, const Target& target) {
  if (!target.abilities().has_caches || has_recurrence(graph) || narrows_weights(graph, target)) return false;
  const bool writes_out_sums = graph.stages.size() > 1 && !is_worth_narrowing(graph, target);
  return may_gain_from_blocks(graph, target) || has_tuple(graph) || has_shared_divisor(graph) ||
         std::ranges::any_of(graph.stages, [&](const Stage& stage) {
           return is_worth_cutting(stage, graph.tensors) ||
                  has_deep_padding(stage, graph.tensors, Sliding::Maybe) ||
                  (writes_out_sums && is_short_sum(stage, graph.tensors));
         });
}

bool add_sweep_choices(const State& state, const Target& target, std::vector<Choice>& choices) {
  const Spec& spec = state.spec;
  const Graph& stages = spec.operation->composition->graph;
  if (is_narrowed(stages)) return false;
  if (has_recurrence(stages)) {
    const Graph graph = unfold(spec, Counters::Placed).placed.graph;
    if (const PipelineAction few = recurrences_in_few(graph); !few.ends.empty()) {
      choices.push_back({few});
      return true;
    }
    add_steps(spec, graph, target, choices);
    add_batch_blocks(state, graph, target, choices);
    if (const std::optional<PipelineAction> apart = recurrences_apart(graph)) choices.push_back({*apart});
    return true;
  }
  if (state.form.has(Form::Settled)) return false;
  const bool is_single = stages.is_exposed && stages.stages.size() == 1;
  if (!state.form.has(Form::Fused)) {
    const bool is_rewritten = is_single ? is_changed_by_exposing(unfold(spec).placed.graph)
                                        : is_worth_exposing(spec.operation->composition->wholes.empty()
                                                                ? stages
                                                                : unfold(spec, Counters::Placed).placed.graph,
                                                            target);
    if (is_rewritten) {
      choices.push_back({RewriteAction{RewriteAction::Kind::Expose}, {.flags = Form::Fused}});
      // Without its borders cut, a program of bytes is narrowed as a whole.
      return stages.is_exposed || !is_worth_narrowing(stages, target);
    }
    if (!is_single) return false;
  }
  if (!stages.is_exposed) return false;
  Graph graph = unfold(spec).placed.graph;
  if (moved_counter_count(graph) > most_searched_counters) return false;
  const bool is_decided = is_single && add_stage_choices(state, graph, target, choices);
  if (!state.form.has(Form::Blocked)) add_block_sweeps(state, graph, target, choices);
  return is_decided;
}

}  // namespace kirsch::core
