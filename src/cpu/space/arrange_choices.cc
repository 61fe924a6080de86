#include "cpu/space/arrange_choices.h"

#include "arrange/arrange.h"
#include "narrow/narrow.h"
#include "spec/fold.h"

namespace kirsch::core {

bool is_worth_arranging(const Graph& graph, const Target& target) {
  return target.abilities().has_caches && effect_of_arranging(graph) != Arranging::ChangesNothing;
}

bool add_arrange_choice(const State& state, bool is_network, std::vector<Choice>& choices) {
  if (state.form.flags != 0 || is_narrowed(state.spec.operation->composition->graph)) return false;
  const Arranging effect = effect_of_arranging(unfold(state.spec, Counters::Placed).placed.graph);
  if (effect == Arranging::ChangesNothing) return false;
  choices.push_back({RewriteAction{RewriteAction::Kind::Arrange}});
  // A network would take twice as long to search in both layouts.
  return effect == Arranging::SavesWork || is_network;
}

}  // namespace kirsch::core
