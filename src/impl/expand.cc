#include "impl/expand.h"

#include "base/match.h"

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
}

}  // namespace kirsch::core
