#include "impl/expand.h"

#include "base/match.h"
#include "impl/build.h"

namespace kirsch::core {
namespace {

// A helper is not charged if it runs at compile time, or if the target prices a move as a whole.
void count_helper_runs(const Spec& spec, const Target& target, Expansion& expansion) {
  const auto* move = std::get_if<Move>(&expansion.node);
  const bool is_charged = target.abilities().schedules_copies &&
                          !std::holds_alternative<Pipeline>(expansion.node) &&
                          (move == nullptr || !packs_constant(spec, *move));
  for (Child& helper : std::span(expansion.children).last(expansion.helper_count))
    helper.count = is_charged ? 1 : 0;
}

}  // namespace

void expand(const Spec& spec, const Action& action, const Target& target, Expansion& expansion) {
  expansion.children.clear();
  expansion.helper_count = 0;
  match(
      action, [&](const LeafAction&) { expansion.node = Leaf{}; },
      [&](const LoopAction& loop) { expand_loop(spec, loop, target, expansion); },
      [&](const MoveAction& move) { expand_move(spec, move, target, expansion); },
      [&](const PipelineAction& pipeline) { expand_pipeline(spec, pipeline, target, expansion); },
      [&](const RewriteAction& rewrite) { expand_rewrite(spec, rewrite, target, expansion); },
      [&](const SweepAction& sweep) { expand_sweep(spec, sweep, target, expansion); });
  count_helper_runs(spec, target, expansion);
  if (target.abilities().has_vectors) return;
  // Scalars suit any alignment, so it would only tell equal sub-problems apart.
  for (Child& child : expansion.children) {
    for (Placement& place : child.spec.placements) place.alignment_bytes = 1;
  }
}

Expansion expansion_of(const ImplData& impl, const Target& target) {
  Expansion expansion{impl.node, {}, impl.children.size() - scheduled_child_count(impl)};
  const auto* loop = std::get_if<Loop>(&impl.node);
  const auto* pipeline = std::get_if<Pipeline>(&impl.node);
  expansion.children.reserve(impl.children.size());
  for (int child = 0; child < std::ssize(impl.children); ++child)
    expansion.children.emplace_back(impl.children[child]->spec, loop != nullptr ? runs_of_child(*loop, child)
                                                                : pipeline != nullptr
                                                                    ? pipeline->stages[child].runs
                                                                    : 1);
  count_helper_runs(impl.spec, target, expansion);
  return expansion;
}

}  // namespace kirsch::core
