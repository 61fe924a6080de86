#include "search/fusion_choices.h"

#include <bit>

#include "search/cuts.h"
#include "spec/fold.h"

namespace kirsch::core {
namespace {

constexpr int most_grouped_stages = 7;
constexpr int most_grouped_contractions = 2;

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
  Grouper(const Spec& spec, const Target& target)
      : target_(target), placed_(unfold(spec).placed), lifetimes_(lifetimes_of(placed_.graph)) {}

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
      const auto stays_within = [&](const Use& use) {
        return graph.tensors[use.tensor].role == Role::Intermediate &&
               lifetimes_[use.tensor].last_stage < end;
      };
      if (!std::ranges::all_of(graph.stages[stage].outputs, stays_within)) break;
      if (is_contraction(graph.stages[stage])) {
        // Smaller tiles make a contraction less efficient, which only a trip to memory outweighs.
        const TensorInfo& result = graph.tensors[graph.stages[stage].outputs[0].tensor];
        const double bytes = static_cast<double>(element_count(result.shape)) * bytes_of(result.type);
        if (++contractions > most_grouped_contractions || level_holding(target_, 1.5 * bytes) <= l2_level)
          break;
      }
      if (shared_indices(compose(placed_, lifetimes_, {stage, end}, 1).spec) == 0) break;
      first = stage;
    }
    return first;
  }

  const Target& target_;
  PlacedGraph placed_;
  std::vector<Lifetime> lifetimes_;
};

// Cuts the outermost indices first, until a tile has at most `bytes`. Sizes suit many register tiles.
LoopAction tile_within(const Spec& spec, IndexSet indices, double bytes, i64 least_rows) {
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
    const i64 unit = sizes[index] >= 192 ? 64 : sizes[index] >= 16 ? 16 : 1;
    sizes[index] =
        std::min(spec.sizes[index], even_cut(spec.sizes[index], static_cast<double>(sizes[index]), unit));
    if (sizes[index] < spec.sizes[index]) loop.sizes.push_back({index, sizes[index]});
  }
  return loop;
}

void add_pipeline(PipelineAction action, const Form& form, std::vector<Choice>& choices) {
  choices.push_back({action, form});
  action.level = memory_level;
  choices.push_back({action, form, true});
}

void add_group_choices(const State& state, const Target& target, std::vector<Choice>& choices) {
  const Spec& spec = state.spec;
  const Form grouped{.flags = Form::Fused | Form::Grouped};
  const IndexSet indices = shared_indices(spec);
  add_pipeline({}, {.flags = Form::Fused}, choices);
  if (spec.threads > 1) {
    std::vector<LoopAction> loops = parallel_loops(spec, {}, indices, target);
    if (!loops.empty()) return choices.push_back({std::move(loops[0]), grouped});
  }
  if (state.form.has(Form::Blocked)) return;
  const bool has_contraction = std::ranges::any_of(spec.operation->composition->graph.stages, is_contraction);
  const auto l1_bytes = static_cast<double>(target.levels[l1_level].capacity);
  const auto l2_bytes = static_cast<double>(target.levels[l2_level].capacity);
  const std::array<double, 3> sizes = has_contraction
                                          ? std::array{0.7 * l2_bytes, 0.35 * l2_bytes, 0.15 * l2_bytes}
                                          : std::array{0.7 * l1_bytes, 0.1 * l2_bytes, 0.4 * l2_bytes};
  IndexSizes previous;
  for (const double bytes : sizes) {
    LoopAction loop = tile_within(spec, indices, bytes, has_contraction ? 32 : 1);
    if (loop.sizes.empty() || loop.sizes == previous) continue;
    previous = loop.sizes;
    choices.push_back({std::move(loop), grouped.with(Form::Blocked)});
  }
}

}  // namespace

void add_fusion_choices(const State& state, const Target& target, std::vector<Choice>& choices) {
  const Form fused{.flags = Form::Fused};
  if (!state.form.has(Form::Fused))
    return choices.push_back({RewriteAction{RewriteAction::Kind::Fuse}, fused});
  if (!state.form.has(Form::Grouped)) {
    const PipelineAction groups = Grouper(state.spec, target).group();
    if (!groups.ends.empty()) return add_pipeline(groups, fused.with(Form::Grouped), choices);
  }
  add_group_choices(state, target, choices);
}

}  // namespace kirsch::core
