#include "search/fusion_choices.h"

#include <bit>

#include "search/cuts.h"
#include "spec/fold.h"

namespace kirsch::core {
namespace {

constexpr int most_grouped_stages = 7;
constexpr int most_grouped_contractions = 2;
constexpr double most_intermediate_bytes = 12 << 20;

// Whether a stage has the reuse of a matmul or a convolution, and so a search of some milliseconds.
bool is_contraction(const Stage& stage) {
  double volume = 1;
  for (const IndexInfo& index : stage.indices)
    volume *= index.is_reduction ? static_cast<double>(index.size) : 1;
  const auto is_reduced = [&](const Use& use) {
    return std::ranges::any_of(use.accesses, [&](const Access& access) {
      return std::ranges::any_of(access.terms,
                                 [&](Term term) { return stage.indices[term.index].is_reduction; });
    });
  };
  const auto is_reused = [&](const Use& use) {
    IndexSet used = 0;
    for (const Access& access : use.accesses) {
      for (const Term& term : access.terms) used |= index_bit(term.index);
    }
    for (int index = 0; index < std::ssize(stage.indices); ++index) {
      if (!contains(used, index) && stage.indices[index].size > 1) return is_reduced(use);
    }
    return false;
  };
  return volume >= 8 && std::ranges::count_if(stage.inputs, is_reduced) >= 2 &&
         std::ranges::any_of(stage.inputs, is_reused);
}

// The indices along which every stage's tile moves: cutting another would compute some stage again.
IndexSet shared_indices(const Spec& spec) {
  IndexSet shared = ~IndexSet{0};
  for (const std::vector<Access>& indices : spec.operation->composition->stage_indices) {
    IndexSet moved = 0;
    for (const Access& access : indices) {
      for (const Term& term : access.terms) moved |= index_bit(term.index);
    }
    shared &= moved;
  }
  for (int index = 0; index < spec.index_count(); ++index) {
    if (spec.sizes[index] == 1) shared &= ~index_bit(index);
  }
  return shared;
}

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

class Grouper {
 public:
  // With no contraction to a group, those stages stand alone, and the ones between them are grouped.
  Grouper(const Spec& spec, int most_contractions, const Target& target)
      : target_(target),
        most_contractions_(most_contractions),
        placed_(unfold(spec).placed),
        lifetimes_(lifetimes_of(placed_.graph)) {}

  // The tensors after whose producers a group ends. Groups grow backwards from the last stage.
  PipelineAction group() {
    PipelineAction action;
    for (int end = static_cast<int>(placed_.graph.stages.size()); end > 0;) {
      end = first_of_group(end);
      if (end > 0) action.ends.push_back(placed_.graph.stages[end - 1].outputs[0].tensor);
    }
    std::ranges::reverse(action.ends);
    return action;
  }

 private:
  [[nodiscard]] int first_of_group(int end) const {
    const Graph& graph = placed_.graph;
    int contractions = is_contraction(graph.stages[end - 1]) ? 1 : 0;
    int first = end - 1;
    for (int stage = end - 2; stage >= 0 && end - stage <= most_grouped_stages; --stage) {
      const bool is_heavy = is_contraction(graph.stages[stage]);
      contractions += is_heavy ? 1 : 0;
      // Smaller tiles make a contraction less efficient, which only a trip to memory outweighs.
      const TensorInfo& result = graph.tensors[graph.stages[stage].outputs[0].tensor];
      const double bytes = static_cast<double>(element_count(result.shape)) * bytes_of(result.type);
      const bool is_kept =
          result.role == Role::Output || lifetimes_[graph.stages[stage].outputs[0].tensor].last_stage >= end;
      if (contractions > most_contractions_ ||
          (contractions > 0 && level_holding(target_, 1.5 * bytes) <= l2_level &&
           (is_heavy || first == end - 1) && !has_large_input(stage)) ||
          (is_heavy && is_kept))
        break;
      if (shared_indices(compose(placed_, lifetimes_, {stage, end}, 1).spec) == 0) break;
      first = stage;
    }
    return first;
  }

  // Whether a stage reads an intermediate that no nearby cache holds.
  [[nodiscard]] bool has_large_input(int stage) const {
    return !is_contraction(placed_.graph.stages[stage]) &&
           std::ranges::any_of(placed_.graph.stages[stage].inputs, [&](const Use& use) {
             const TensorInfo& tensor = placed_.graph.tensors[use.tensor];
             return tensor.role == Role::Intermediate &&
                    level_holding(target_, 1.5 * static_cast<double>(element_count(tensor.shape)) *
                                               bytes_of(tensor.type)) > l2_level;
           });
  }

  const Target& target_;
  int most_contractions_;
  PlacedGraph placed_;
  std::vector<Lifetime> lifetimes_;
};

// The multiple of `index` at which every output's tile starts on a line, so that it can be streamed.
i64 aligned_unit(const Spec& spec, int index, const Target& target) {
  i64 unit = 1;
  for (int number = spec.operation->input_count; number < spec.operand_count(); ++number) {
    if (spec.placements[number].residence < memory_level) continue;
    const i64 step = offset_along(spec, number, index, 1) * bytes_of(spec.operand(number).type);
    unit = std::max<i64>(unit, target.line / alignment_after(target.line, step));
  }
  return unit;
}

// Cuts the outermost indices first, until a tile has at most `bytes`. Sizes suit many register tiles.
LoopAction tile_within(const Spec& spec, IndexSet indices, double bytes, i64 least_rows,
                       const Target& target) {
  Sizes sizes = spec.sizes;
  LoopAction loop;
  for (IndexSet rest = indices; rest != 0 && moving_bytes(spec, sizes) > bytes; rest &= rest - 1) {
    const int index = std::countr_zero(rest);
    const bool is_last = (rest & (rest - 1)) == 0;
    // A halo is computed again for each tile, so a tile with one is not made thin.
    const bool has_halo = std::ranges::any_of(
        spec.operation->composition->stage_indices, [&](const std::vector<Access>& accesses) {
          return std::ranges::any_of(accesses, [&](const Access& a) {
            return a.reach >= a.coefficient_of(index) && a.coefficient_of(index) > 0;
          });
        });
    const i64 least = std::min(spec.sizes[index], is_last ? least_rows : has_halo ? 8 : 1);
    while (sizes[index] > least && moving_bytes(spec, sizes) > bytes)
      sizes[index] = std::max(least, sizes[index] * 7 / 8);
    const i64 unit =
        std::max<i64>(sizes[index] >= 192  ? 64
                      : sizes[index] >= 32 ? 16
                                           : 1,
                      is_last && sizes[index] < 8 ? std::min<i64>(aligned_unit(spec, index, target), 2)
                      : has_halo || is_last       ? aligned_unit(spec, index, target)
                                                  : 1);
    sizes[index] =
        std::min(spec.sizes[index], even_cut(spec.sizes[index], static_cast<double>(sizes[index]), unit));
    if (sizes[index] < spec.sizes[index]) loop.sizes.push_back({index, sizes[index]});
  }
  return loop;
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
          std::ranges::find_if(tensor.shape, [](i64 extent) { return extent > 1; }) - tensor.shape.begin();
      if (d < tensor.shape.size() && tensor.layout[d].stride > 1 &&
          use.accesses[d] == stage.outputs[0].accesses.back() &&
          static_cast<double>(element_count(tensor.shape)) * bytes_of(tensor.type) <=
              most_intermediate_bytes / 2) {
        return use.tensor;
      }
    }
  }
  return -1;
}

void add_pipeline(PipelineAction action, const Form& form, std::vector<Choice>& choices) {
  choices.push_back({action, form});
  action.level = memory_level;
  choices.push_back({action, form, true});
}

void add_tiles(const State& state, IndexSet indices, bool has_contraction, const Target& target,
               std::vector<Choice>& choices) {
  const Spec& spec = state.spec;
  const auto l1_bytes = static_cast<double>(target.levels[l1_level].capacity);
  const auto l2_bytes = static_cast<double>(target.levels[l2_level].capacity);
  const Form grouped{.flags = Form::Fused | Form::Grouped};
  const IndexSet innermost = std::bit_floor(indices);
  if (has_contraction && indices != innermost) {
    // Where one step of the outer indices is still too large, they get a loop of their own, and operands
    // can be moved between the two.
    LoopAction outer;
    Sizes sizes = spec.sizes;
    for (IndexSet rest = indices & ~innermost; rest != 0; rest &= rest - 1)
      outer.sizes.push_back({std::countr_zero(rest), sizes[std::countr_zero(rest)] = 1});
    if (moving_bytes(spec, sizes) > l2_bytes) return choices.push_back({std::move(outer), grouped});
  }
  if (const int operand = has_contraction && moving_bytes(spec, spec.sizes) > l2_bytes
                              ? operand_to_transpose(spec, indices)
                              : -1;
      operand >= 0) {
    choices.push_back(
        {MoveAction{operand, spec.placements[operand].level, {LayoutChoice::Kind::ColumnMajor}}, grouped});
  }
  struct Size {
    double bytes;
    i64 least_rows;
  };
  const std::array sizes =
      has_contraction
          ? std::array<Size, 3>{{{0.7 * l2_bytes, 96}, {0.4 * l2_bytes, 48}, {0.2 * l2_bytes, 24}}}
          : std::array<Size, 3>{{{0.7 * l1_bytes, 1}, {0.1 * l2_bytes, 1}, {0.4 * l2_bytes, 1}}};
  IndexSizes previous;
  for (const Size size : sizes) {
    LoopAction loop = tile_within(spec, indices, size.bytes, size.least_rows, target);
    if (loop.sizes.empty() || loop.sizes == previous) continue;
    previous = loop.sizes;
    choices.push_back({loop, grouped.with(Form::Blocked)});
    // Stages that wait for memory in turn can have their next inputs fetched by those that do not.
    for (int number = 0; !has_contraction && number < std::min(spec.operation->input_count, 64); ++number) {
      const bool is_stepped = contains(spec.operand(number).indices, loop.sizes.back().index);
      if (is_stepped && spec.operand(number).has_traffic() && spec.placements[number].residence >= l3_level)
        loop.prefetched |= u64{1} << number;
    }
    if (loop.prefetched != 0) choices.push_back({std::move(loop), grouped.with(Form::Blocked)});
  }
}

void add_group_choices(const State& state, const Target& target, std::vector<Choice>& choices) {
  const Spec& spec = state.spec;
  const IndexSet indices = shared_indices(spec);
  const std::vector<Stage>& stages = spec.operation->composition->graph.stages;
  const bool has_contraction = std::ranges::any_of(stages, is_contraction);
  const double bytes = moving_bytes(spec, spec.sizes);
  std::vector<LoopAction> shares =
      spec.threads > 1 ? parallel_loops(spec, {}, indices, target) : std::vector<LoopAction>{};
  if (!shares.empty()) {
    for (IndexSize& cut : shares[0].sizes) {
      const i64 aligned = round_up(cut.size, aligned_unit(spec, cut.index, target));
      if (aligned - cut.size <= cut.size / 32) cut.size = std::min(aligned, spec.sizes[cut.index] - 1);
    }
    choices.push_back({std::move(shares[0]), {.flags = Form::Fused | Form::Grouped}});
  } else if (!state.form.has(Form::Blocked) && indices != 0) {
    add_tiles(state, indices, has_contraction, target, choices);
  }
  // Large intermediates are held whole only if there is no other way.
  const std::size_t tiled = choices.size();
  if (has_contraction && level_holding(target, bytes) > l2_level) {
    const PipelineAction inner = Grouper(spec, 0, target).group();
    if (inner.ends.size() + 1 < stages.size())
      add_pipeline(inner, {.flags = Form::Fused | Form::Grouped}, choices);
  }
  add_pipeline({}, {.flags = Form::Fused}, choices);
  for (std::size_t number = tiled; tiled > 0 && bytes > most_intermediate_bytes && number < choices.size();
       ++number)
    choices[number].is_fallback = true;
}

}  // namespace

void add_fusion_choices(const State& state, const Target& target, std::vector<Choice>& choices) {
  const Form fused{.flags = Form::Fused};
  if (!state.form.has(Form::Fused))
    return choices.push_back({RewriteAction{RewriteAction::Kind::Fuse}, fused});
  if (!state.form.has(Form::Grouped)) {
    const PipelineAction groups = Grouper(state.spec, most_grouped_contractions, target).group();
    if (!groups.ends.empty()) return add_pipeline(groups, fused.with(Form::Grouped), choices);
  }
  add_group_choices(state, target, choices);
}

}  // namespace kirsch::core
