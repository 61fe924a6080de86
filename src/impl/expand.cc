#include "impl/expand.h"

#include "base/match.h"
#include "impl/build.h"

namespace kirsch::core {

void expand(const Spec& spec, const Action& action, const Target& target, Expansion& expansion) {
  expansion.children.clear();
  expansion.has_helper = false;
  match(
      action, [&](const LeafAction&) { expansion.node = Leaf{}; },
      [&](const LoopAction& loop) { expand_loop(spec, loop, target, expansion); },
      [&](const MoveAction& move) { expand_move(spec, move, target, expansion); },
      [&](const PipelineAction& pipeline) { expand_pipeline(spec, pipeline, target, expansion); },
      [&](const RewriteAction& rewrite) { expand_rewrite(spec, rewrite, target, expansion); });
  if (expansion.has_helper) expansion.children.back().count = helper_runs(spec, expansion.node, target);
  if (target.abilities().has_vectors) return;
  // Scalars suit any alignment, so it would only tell equal sub-problems apart.
  for (Child& child : expansion.children) {
    for (Placement& place : child.spec.placements) place.alignment_bytes = 1;
  }
}

double helper_runs(const Spec& spec, const ImplNode& node, const Target& target) {
  const auto* move = std::get_if<Move>(&node);
  return target.abilities().schedules_copies && (move == nullptr || !packs_constant(spec, *move)) ? 1 : 0;
}

Expansion expansion_of(const ImplData& impl, const Target& target) {
  Expansion expansion{impl.node, {}, scheduled_child_count(impl) < std::ssize(impl.children)};
  const auto* loop = std::get_if<Loop>(&impl.node);
  expansion.children.reserve(impl.children.size());
  for (int child = 0; child < std::ssize(impl.children); ++child)
    expansion.children.emplace_back(impl.children[child]->spec,
                                    loop != nullptr ? runs_of_child(*loop, child) : 1);
  if (expansion.has_helper) expansion.children.back().count = helper_runs(impl.spec, impl.node, target);
  return expansion;
}

}  // namespace kirsch::core
