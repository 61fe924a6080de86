#include "cpu/space/stage_groups.h"

#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"
#include "spec/fold.h"

namespace kirsch::core {
namespace {

constexpr int most_grouped_stages = 7;
constexpr double much_larger = 4;

class Grouper {
 public:
  Grouper(const Spec& spec, int most_contractions, const Target& target)
      : target_(target),
        most_contractions_(most_contractions),
        placed_(unfold(spec).placed),
        lifetimes_(lifetimes_of(placed_.graph)) {}

  // Groups grow backwards from the last stage.
  [[nodiscard]] PipelineAction group() const {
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
    int contractions = is_contraction(placed_.graph.stages[end - 1]) ? 1 : 0;
    int first = end - 1;
    // Winograd's stages make a group of their own.
    if (awaits_winograd(placed_.graph.stages[first], placed_.graph)) return first;
    for (; first > 0 && end - first < most_grouped_stages; --first) {
      const Stage& stage = placed_.graph.stages[first - 1];
      if (awaits_winograd(stage, placed_.graph)) break;
      const bool is_heavy = is_contraction(stage);
      if ((contractions += is_heavy ? 1 : 0) > most_contractions_) break;
      if (is_heavy && contractions > 1 && is_better_with_its_source(stage)) break;
      // Smaller tiles make a contraction less efficient, which only a trip to memory outweighs.
      const bool is_joining_contraction = is_heavy || (contractions > 0 && first == end - 1);
      if (is_joining_contraction && !saves_trip(stage, is_heavy, end)) break;
      if (shared_indices(compose(placed_, lifetimes_, {first - 1, end}, 1).spec) == 0) break;
    }
    return first;
  }

  // Whether taking a stage into a group that ends at `end` keeps a large tensor in a nearby cache.
  [[nodiscard]] bool saves_trip(const Stage& stage, bool is_heavy, int end) const {
    const int result = stage.outputs[0].tensor;
    if (is_heavy) return is_large(result) && is_intermediate(result) && lifetimes_[result].last_stage < end;
    return is_large(result) || std::ranges::any_of(stage.inputs, [&](const Use& use) {
             return is_intermediate(use.tensor) && is_large(use.tensor);
           });
  }

  // Whether a contraction reads an intermediate that is far larger than its result, as attention's second
  // does.
  [[nodiscard]] bool is_better_with_its_source(const Stage& stage) const {
    const double result_bytes = typical_bytes(placed_.graph.tensors[stage.outputs[0].tensor]);
    return std::ranges::any_of(stage.inputs, [&](const Use& use) {
      return is_intermediate(use.tensor) &&
             typical_bytes(placed_.graph.tensors[use.tensor]) > much_larger * result_bytes;
    });
  }

  [[nodiscard]] bool is_intermediate(int tensor) const {
    return placed_.graph.tensors[tensor].role == Role::Intermediate;
  }

  [[nodiscard]] bool is_large(int tensor) const {
    const TensorInfo& info = placed_.graph.tensors[tensor];
    return level_holding(target_, 1.5 * static_cast<double>(typical_count(info.shape)) *
                                      bytes_of(info.type)) > l2_level;
  }

  const Target& target_;
  int most_contractions_;
  PlacedGraph placed_;
  std::vector<Lifetime> lifetimes_;
};

}  // namespace

bool is_contraction(const Stage& stage) {
  double volume = 1;
  for (const IndexInfo& index : stage.indices)
    volume *= index.is_reduction ? static_cast<double>(typical_extent(index.size)) : 1;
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
      if (!contains(used, index) && typical_extent(stage.indices[index].size) > 1) return is_reduced(use);
    }
    return false;
  };
  return volume >= (has_dot(stage) ? 2 : 8) && std::ranges::count_if(stage.inputs, is_reduced) >= 2 &&
         std::ranges::any_of(stage.inputs, is_reused);
}

bool hands_over_factor(const Spec& spec, const Target& target) {
  const Graph& graph = spec.operation->composition->graph;
  if (spec.threads == 1 || !graph.is_exposed || graph.stages.size() != 2 ||
      graph.stages[0].formula.reduction || !is_contraction(graph.stages[1]))
    return false;
  const TensorInfo& factor = graph.tensors[graph.stages[0].outputs[0].tensor];
  return shared_indices(spec) != 0 && level_holding(target, typical_bytes(factor)) > l1_level;
}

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

PipelineAction group_stages(const Spec& spec, int most_contractions, const Target& target) {
  return Grouper(spec, most_contractions, target).group();
}

}  // namespace kirsch::core
