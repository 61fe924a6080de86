#include "cpu/space/fusion_choices.h"

#include <bit>

#include "cpu/cost/core_work.h"
#include "cpu/space/cuts.h"
#include "cpu/space/stage_groups.h"
#include "cpu/space/thread_choices.h"
#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"
#include "ir/stride.h"
#include "narrow/narrow.h"
#include "spec/fold.h"
#include "sweep/plan_scatter.h"

namespace kirsch::core {
namespace {

constexpr int most_grouped_contractions = 2;
constexpr std::size_t wide_grids = 4;
constexpr double most_intermediate_bytes = 12 << 20;
// A halo is computed again for each tile, so a tile with one has at least this many positions.
constexpr i64 least_haloed_size = 8;
constexpr double whole_rows_share = 0.55;

// A tile whose moving operands fill a share of a level, but that has at least some rows.
struct TileSize {
  int level;
  double share;
  i64 least_rows;
};
constexpr std::size_t usual_tile_sizes = 3;  // The rest are for the wide space.
// A contraction needs rows to reuse its other operand over.
constexpr auto contraction_tile_sizes = std::to_array<TileSize>({{l2_level, 0.7, 96},
                                                                 {l2_level, 0.4, 48},
                                                                 {l2_level, 0.2, 24},
                                                                 {l2_level, 1.4, 192},
                                                                 {l2_level, 0.1, 12}});
constexpr auto light_tile_sizes = std::to_array<TileSize>(
    {{l1_level, 0.7, 1}, {l2_level, 0.1, 1}, {l2_level, 0.4, 1}, {l1_level, 0.3, 1}, {l2_level, 0.2, 1}});

// The bytes of a tile's intermediates, and of the operands that move with it.
double moving_bytes(const Spec& spec, const Sizes& sizes) {
  const Composition& composition = *spec.operation->composition;
  double total = 0;
  for (std::size_t number = 0; number < composition.tensor_regions.size(); ++number) {
    double bytes = composition.graph.tensors[number].role == Role::Counter
                       ? 0
                       : bytes_of(composition.graph.tensors[number].type);
    bool moves = static_cast<int>(number) >= spec.operand_count();
    for (const Access& access : composition.tensor_regions[number]) {
      bytes *= static_cast<double>(span_of(access, sizes).extent());
      moves |= !access.terms.empty() && static_cast<int>(number) >= spec.operation->input_count;
    }
    if (moves) total += bytes;
  }
  return total;
}

// The multiple of `index` at which every output's tile starts on a line, so that it can be streamed.
i64 aligned_unit(const State& state, int index, const Target& target) {
  const Spec& spec = state.spec;
  i64 unit = 1;
  for (int number = spec.operation->input_count; number < spec.operand_count(); ++number) {
    if (state.residences[number].level < memory_level || bytes_of(spec.operand(number).type) < 4) continue;
    const i64 step = offset_along(spec, number, index, 1) * bytes_of(spec.operand(number).type);
    unit = std::max<i64>(unit, target.line / alignment_after(target.line, step));
  }
  return unit;
}

// Whether some stage's tiles overlap along `index`.
bool has_halo(const Spec& spec, int index) {
  for (const std::vector<Access>& indices : spec.operation->composition->stage_indices) {
    for (const Access& access : indices) {
      if (access.coefficient_of(index) > 0 && access.reach.typical() >= access.coefficient_of(index))
        return true;
    }
  }
  return false;
}

// Stages of bytes do so little for each line that the nearest cache always pays, unless tiles overlap. The
// model takes their arithmetic for long enough to hide any cache.
bool wants_first_level(const Spec& spec, IndexSet indices, Rules rules) {
  const Graph& graph = spec.operation->composition->graph;
  const auto is_narrow = [](const TensorInfo& tensor) {
    return is_integer(tensor.type) && bytes_of(tensor.type) < 4;
  };
  for (IndexSet rest = indices; rest != 0; rest &= rest - 1) {
    if (has_halo(spec, std::countr_zero(rest))) return false;
  }
  return rules.has(Rule::FewFusedTiles) && std::ranges::any_of(graph.tensors, is_narrow) &&
         std::ranges::none_of(graph.stages,
                              [](const Stage& stage) { return stage.formula.reduction.has_value(); });
}

// Cuts the outermost indices first, until a tile has at most `bytes`.
LoopAction tile_within(const State& state, IndexSet indices, double bytes, i64 least_rows, i64 channels,
                       const Target& target) {
  const Spec& spec = state.spec;
  Sizes sizes = spec.sizes;
  LoopAction loop;
  for (IndexSet rest = indices; rest != 0 && moving_bytes(spec, sizes) > bytes; rest &= rest - 1) {
    const int index = std::countr_zero(rest);
    const bool is_last = std::has_single_bit(rest);
    const i64 extent = spec.sizes[index];
    i64& size = sizes[index];

    const i64 least = std::min(extent, is_last                 ? ceil_div(least_rows, channels)
                                       : has_halo(spec, index) ? least_haloed_size
                                                               : 1);
    while (size > least && moving_bytes(spec, sizes) > bytes) size = std::max(least, size * 7 / 8);

    i64 unit = is_last || has_halo(spec, index) ? aligned_unit(state, index, target) : 1;
    if (is_last && size < 8) unit = std::min<i64>(unit, 2);
    // Large sizes are made to suit many register tiles.
    if (size >= 32 || (is_last && channels > 1)) unit = size >= 192 ? 64 : std::max<i64>(unit, 16);
    size = std::min(extent, even_cut(extent, static_cast<double>(size), unit));
    if (size < extent) loop.sizes.push_back({index, size});
  }
  return loop;
}

// The outer indices in tiles for the second level, with enough rows for a halo.
LoopAction whole_rows(const State& state, IndexSet indices, const Target& target) {
  const auto l2_bytes = static_cast<double>(target.levels[l2_level].capacity);
  LoopAction loop = tile_within(state, indices, l2_bytes * whole_rows_share, least_haloed_size, 1, target);
  const i64 unit = loop.sizes.empty() ? 1 : aligned_unit(state, loop.sizes.back().index, target);
  return loop.sizes.empty() || loop.sizes.back().size % unit != 0 ? LoopAction{} : loop;
}

// An operand that every tile along `indices` reads whole, and that a contraction would have to transpose
// each time, because its output is contiguous along the operand's outermost dimension. Else -1.
int operand_to_transpose(const Spec& spec, IndexSet indices) {
  const Graph graph = unfold(spec).placed.graph;
  for (const Stage& stage : graph.stages) {
    if (!is_contraction(stage) || stage.outputs[0].accesses.empty()) continue;
    for (const Use& use : stage.inputs) {
      if (use.tensor >= spec.operation->input_count || spec.operand(use.tensor).role != Role::Input ||
          (spec.operand(use.tensor).indices & indices) != 0)
        continue;
      const TensorInfo& tensor = graph.tensors[use.tensor];
      const std::size_t d =
          std::ranges::find_if(tensor.shape, [](Size extent) { return typical_extent(extent) > 1; }) -
          tensor.shape.begin();
      if (d < tensor.shape.size() && tensor.layout[d].stride.typical() > 1 &&
          use.accesses[d] == stage.outputs[0].accesses.back() &&
          static_cast<double>(typical_count(tensor.shape)) * bytes_of(tensor.type) <=
              most_intermediate_bytes / 2) {
        return use.tensor;
      }
    }
  }
  return -1;
}

// Those of `indices` along which no contraction reuses an operand, such as attention's heads.
IndexSet batch_indices(const Spec& spec, IndexSet indices) {
  for (const Stage& stage : spec.operation->composition->graph.stages) {
    for (const Use& use : is_contraction(stage) ? stage.inputs : std::span<const Use>()) {
      if (use.tensor < spec.operation->input_count &&
          (varying_indices(use, stage) & indices_of_level(stage, 0)) != 0)
        indices &= spec.operand(use.tensor).indices;
    }
  }
  return indices;
}

void add_pipeline(PipelineAction action, const Form& form, std::vector<Choice>& choices) {
  choices.push_back({action, form});
  action.level = memory_level;
  choices.push_back({action, form, true});
}

void add_tiles(const State& state, IndexSet indices, bool has_contraction, const Target& target, Rules rules,
               std::vector<Choice>& choices) {
  const Spec& spec = state.spec;

  const auto l2_bytes = static_cast<double>(target.levels[l2_level].capacity);
  const Form grouped{.flags = Form::Fused | Form::Grouped};
  const IndexSet innermost = std::bit_floor(indices);
  const IndexSet batch = has_contraction ? batch_indices(spec, indices) : 0;
  // The result may have a batch's index inside its rows, which are still the last to be cut.
  const IndexSet rows =
      batch != indices && (batch & innermost) != 0 ? std::bit_floor(indices & ~batch) : innermost;
  if (has_contraction && indices != rows && spec.sizes[std::countr_zero(rows)] > most_interleaved) {
    // Where one step of the outer indices is still too large, they get a loop of their own, and operands
    // can be moved between the two.
    LoopAction outer;
    Sizes sizes = spec.sizes;
    for (IndexSet rest = indices & ~rows; rest != 0; rest &= rest - 1) {
      sizes[std::countr_zero(rest)] = 1;
      outer.sizes.push_back({std::countr_zero(rest), 1});
    }
    if (moving_bytes(spec, sizes) > l2_bytes) return choices.push_back({std::move(outer), grouped});
  }
  const bool is_large = has_contraction && moving_bytes(spec, spec.sizes) > l2_bytes;
  if (const int operand = is_large ? operand_to_transpose(spec, indices) : -1; operand >= 0) {
    choices.push_back(
        {MoveAction{operand, spec.placements[operand].level, {LayoutChoice::Kind::ColumnMajor}}, grouped});
  }
  const std::span<const TileSize> sizes = has_contraction ? contraction_tile_sizes : light_tile_sizes;
  IndexSizes previous;
  const std::size_t count = wants_first_level(spec, indices, rules) ? 1 : usual_tile_sizes;
  // A pixel's channels stay together, and so do a complex number's parts.
  i64 channels = 1;
  if ((count == 1 || has_contraction) && indices != innermost &&
      spec.sizes[std::countr_zero(innermost)] <= most_interleaved) {
    indices &= ~innermost;
    channels = spec.sizes[std::countr_zero(innermost)];
  }
  std::vector<LoopAction> loops;
  for (const TileSize size : rules.has(Rule::FewFusedTiles) ? sizes.first(count) : sizes) {
    loops.push_back(tile_within(state, indices,
                                size.share * static_cast<double>(target.levels[size.level].capacity),
                                size.least_rows, has_contraction ? channels : 1, target));
  }
  // Rows that do not start on lines can be streamed only as one run, so also try leaving them whole.
  const int outer = std::bit_width(indices & ~innermost) - 1;
  if (!has_contraction && outer >= 0 && aligned_unit(state, outer, target) > 1)
    loops.push_back(whole_rows(state, indices & ~innermost, target));
  for (LoopAction& loop : loops) {
    if (loop.sizes.empty() || loop.sizes == previous) continue;
    previous = loop.sizes;
    choices.push_back({loop, grouped.with(Form::Blocked)});
    if (count == 1) continue;
    // Stages that wait for memory in turn can have their next operands fetched by those that do not.
    u64 far = 0;
    for (int number = 0; !has_contraction && number < std::min(spec.operand_count(), 64); ++number) {
      const bool is_stepped = contains(spec.operand(number).indices, loop.sizes.back().index);
      if (is_stepped && spec.operand(number).has_traffic() && state.residences[number].level >= l3_level)
        far |= u64{1} << number;
    }
    const u64 inputs = far & ((u64{1} << std::min(spec.operation->input_count, 63)) - 1);
    for (const u64 operands : {inputs, far}) {
      if (operands != std::exchange(loop.prefetched, operands))
        choices.push_back({loop, grouped.with(Form::Blocked)});
    }
  }
}

// A Compose's tiles count their padding, so each depth of it would be searched apart.
bool has_many_borders(const Spec& spec) {
  const Graph& graph = spec.operation->composition->graph;
  return graph.is_exposed && std::ranges::any_of(graph.stages, [&](const Stage& stage) {
           return has_deep_padding(stage, graph.tensors);
         });
}

// A tile of a scatter's result would test all the data against each of its positions.
bool has_scatter(const Spec& spec) {
  if (!spec.operation->composition->graph.is_exposed) return false;
  const Graph graph = unfold(spec).placed.graph;
  return std::ranges::any_of(graph.stages,
                             [&](const Stage& stage) { return is_scatter(stage, graph.tensors); });
}

void add_group_choices(const State& state, FormulaWorks& formula_works, const Target& target, Rules rules,
                       std::vector<Choice>& choices) {
  const Spec& spec = state.spec;
  const IndexSet indices = shared_indices(spec);
  const std::vector<Stage>& stages = spec.operation->composition->graph.stages;
  const bool has_contraction = std::ranges::any_of(stages, is_contraction);
  const double bytes = moving_bytes(spec, spec.sizes);
  std::vector<LoopAction> shares;
  if (spec.threads > 1) {
    const double cycles =
        arithmetic_cycles(spec, formula_works.of(spec.operation), target) + (bytes / target.line);
    shares = parallel_loops(spec, {indices, cycles, {}, rules.has(Rule::FewFusedTiles) ? 1 : wide_grids},
                            target, rules);
  }
  if (!shares.empty()) {
    for (LoopAction& share : shares) {
      for (IndexSize& cut : share.sizes) {
        const i64 aligned = round_up(cut.size, aligned_unit(state, cut.index, target));
        if (aligned - cut.size <= cut.size / 32) cut.size = std::min(aligned, spec.sizes[cut.index] - 1);
      }
      choices.push_back({std::move(share), {.flags = Form::Fused | Form::Grouped}});
    }
  } else if (!state.form.has(Form::Blocked) && indices != 0 && !has_many_borders(spec)) {
    add_tiles(state, indices, has_contraction, target, rules, choices);
  }
  // Large intermediates are held whole only if there is no other way.
  const std::size_t tiled = choices.size();
  if (has_contraction && level_holding(target, bytes) > l2_level) {
    const PipelineAction inner = group_stages(spec, 0, target);
    if (inner.ends.size() + 1 < stages.size())
      add_pipeline(inner, {.flags = Form::Fused | Form::Grouped}, choices);
  }
  add_pipeline({}, {.flags = Form::Fused}, choices);
  const bool is_large = bytes > most_intermediate_bytes ||
                        (!shares.empty() && hands_over_factor(spec, target)) ||
                        (level_holding(target, bytes) > l2_level && wants_first_level(spec, indices, rules));
  if (tiled == 0 || !is_large || has_scatter(spec)) return;
  for (std::size_t number = tiled; number < choices.size(); ++number) choices[number].is_fallback = true;
}

}  // namespace

void add_fusion_choices(const State& state, FormulaWorks& formula_works, const Target& target, Rules rules,
                        std::vector<Choice>& choices) {
  const Form fused{.flags = Form::Fused};
  const Graph& graph = state.spec.operation->composition->graph;
  if (!state.form.has(Form::Fused) && !is_narrowed(graph)) {
    const bool narrows = is_worth_narrowing(graph, target);
    // A region, or a stage of an itinerary, may have nothing to fuse.
    if (!narrows && graph.is_exposed && graph.stages.size() == 1)
      return choices.push_back({PipelineAction{}, fused});
    if (narrows)
      choices.push_back({RewriteAction{RewriteAction::Kind::Narrow, 0, tag_of_ranges(graph) != 0}, fused});
    // A single stage is a Compose only so that it can be narrowed.
    if (!narrows || (!rules.has(Rule::AlwaysNarrow) && graph.stages.size() > 1))
      choices.push_back({RewriteAction{RewriteAction::Kind::Fuse}, fused});
    return;
  }
  if (graph.is_exposed && graph.stages.size() == 1 && is_worth_narrowing(graph, target))
    return choices.push_back(
        {RewriteAction{RewriteAction::Kind::Narrow, 0, tag_of_ranges(graph) != 0}, fused});
  // One stage is tiled better as a Spec of its own.
  if (graph.is_exposed && graph.stages.size() == 1) return choices.push_back({PipelineAction{}, fused});
  if (!state.form.has(Form::Grouped) && !has_sliced_stage(graph) && !hands_over_factor(state.spec, target)) {
    const PipelineAction groups = group_stages(state.spec, most_grouped_contractions, target);
    if (!groups.ends.empty()) return add_pipeline(groups, fused.with(Form::Grouped), choices);
  }
  add_group_choices(state, formula_works, target, rules, choices);
}

}  // namespace kirsch::core
