// A CPU's space. Indices are merged, then a register tile is chosen, since packed layouts and the sizes of
// cuts depend on it; the loops around it follow a normal form, and those within it are fixed.
#include <bit>

#include "cpu/space/cpu_space.h"

#include "cpu/space/arrange_choices.h"
#include "cpu/space/cuts.h"
#include "cpu/space/fusion_choices.h"
#include "cpu/space/long_sums.h"
#include "cpu/space/nest_choices.h"
#include "cpu/space/register_choices.h"
#include "cpu/space/register_tiles.h"
#include "cpu/space/stage_groups.h"
#include "cpu/space/sweep_choices.h"
#include "cpu/space/winograd_choices.h"
#include "spec/merge.h"

namespace kirsch::core {
namespace {

constexpr int least_network_contractions = 12;
constexpr double least_long_search_points = 2e7;

bool is_network(const Spec& spec) {
  return std::ranges::count_if(spec.operation->composition->graph.stages, is_contraction) >=
         least_network_contractions;
}

bool is_long_search(const Spec& spec) {
  return spec.has_reduction() && !spec.overhangs.empty() && volume_of(spec) >= least_long_search_points;
}

class CpuSpace final : public SearchSpace {
 public:
  CpuSpace(const Target& target, Rules rules) : target_(target), rules_(rules) {}

  void choices(const State& state, std::vector<Choice>& choices) override {
    const Spec& spec = state.spec;
    if (spec.is_compose()) {
      const bool is_in_network =
          state.form.has(Form::InNetwork) || (rules_.has(Rule::OneTileInNetworks) && is_network(spec));
      if (!add_winograd_choices(state, target_, rules_, choices) &&
          !add_arrange_choice(state, is_in_network, choices) && !add_sweep_choices(state, target_, choices))
        add_fusion_choices(state, formula_works_, target_, rules_, choices);
      for (Choice& choice : choices)
        choice.form.flags |= (state.form.flags & (Form::Settled | Form::Swept)) | Form::Arranged |
                             (is_in_network ? Form::InNetwork : 0);
      return;
    }
    if (has_operand_in_registers(spec)) return add_register_choices(state, target_, rules_, choices);
    const FormulaWork& formula_work = formula_works_.of(spec.operation);
    if (state.form.tile.lanes != 0) return add_nest_choices(state, formula_work, target_, rules_, choices);
    State tiled{spec, state.residences, state.limits, state.form.with(Form::Merged)};
    if (!state.form.has(Form::Merged) && is_worth_merging(spec))
      return choices.push_back({RewriteAction{}, tiled.form});
    std::vector<RegisterTile> tiles = register_tiles_for(spec, formula_work, target_, rules_);
    if (state.form.has(Form::InNetwork) && is_long_search(spec) && !tiles.empty()) tiles.resize(1);
    for (const RegisterTile& tile : tiles) {
      tiled.form.tile = tile;
      add_nest_choices(tiled, formula_work, target_, rules_, choices);
    }
    // Scalars suit every layout.
    const std::size_t vector_choices = choices.size();
    tiled.form.tile = {.lanes = 1};
    add_nest_choices(tiled, formula_work, target_, rules_, choices);
    for (std::size_t number = vector_choices; number < choices.size(); ++number)
      choices[number].is_fallback |= vector_choices > 0;
  }

  void normalize(State& state) const override {
    const Spec& spec = state.spec;
    Form& form = state.form;
    if (!spec.is_compose())
      form.flags &= ~(Form::Arranged | Form::Fused | Form::Grouped | Form::Settled | Form::Swept);
    // So it is after a user's own `winograd`, too.
    if (spec.is_compose() && has_sliced_stage(spec.operation->composition->graph))
      form.flags |= Form::Fused | Form::Settled;
    const bool takes_buffers = spec.is_compose() || (!has_operand_in_registers(spec) &&
                                                     (spec.has_reduction() || !form.has(Form::Helper)));
    for (int level = l1_level; level < memory_level; ++level) {
      i64& limit = state.limits.at(level);
      if (limit < target_.levels[level].capacity) limit = static_cast<i64>(std::bit_floor<u64>(limit));
      if (!takes_buffers) limit = 0;
    }
    if (!spec.is_compose() && (form.tile.lanes != 0 || !is_long_search(spec))) form.flags &= ~Form::InNetwork;
    if (spec.is_compose() || form.tile.lanes == 0) return;
    // A Spec that is down to one register tile, and has a sum that it may finish, is the same however it
    // was reached.
    for (int index = 0; index < spec.index_count(); ++index) {
      if (!spec.operation->is_reduction(index) && !fits_tile(spec, form.tile, index)) return;
    }
    if (form.has(Form::Staged) || longest_sum(spec) > most_additions / 2) return;
    form.flags = Form::Split | Form::Serial;
    form.waiting = form.unused_packs = 0;
    form.packed = ~u64{0};
    state.limits = {state.limits[0]};
  }

 private:
  const Target& target_;
  Rules rules_;
  FormulaWorks formula_works_;
};

}  // namespace

std::unique_ptr<SearchSpace> make_cpu_space(const Target& target, Rules rules) {
  return std::make_unique<CpuSpace>(target, rules);
}

}  // namespace kirsch::core
