#pragma once

#include "base/passes.h"
#include "impl/impl.h"

namespace kirsch::core {

struct Child {
  Child(const Spec& spec, double count = 1) : spec(spec), count(count) {}

  Spec spec;
  double count;  // How often it runs for each run of its parent.
};

// What an action makes of a Spec: a node, and the Specs of its children.
struct Expansion {
  ImplNode node;
  std::vector<Child> children;
  // So many of the last children fill, copy or combine buffers. Users' steps pass over those, and they are
  // scheduled for them.
  std::size_t helper_count = 0;

  [[nodiscard]] bool is_helper(std::size_t child) const { return child + helper_count >= children.size(); }
};

// The action must be legal. `expansion` is overwritten; the search reuses one, to keep its memory.
void expand(const Spec& spec, const Action& action, const Target& target, Expansion& expansion);

void expand_loop(const Spec& spec, const LoopAction& action, const Target& target, Expansion& expansion);
void expand_move(const Spec& spec, const MoveAction& action, const Target& target, Expansion& expansion);
void expand_pipeline(const Spec& spec, const PipelineAction& action, const Target& target,
                     Expansion& expansion);
void expand_rewrite(const Spec& spec, const RewriteAction& action, const Target& target,
                    Expansion& expansion);
void expand_sweep(const Spec& spec, const SweepAction& action, const Target& target, Expansion& expansion);

// What a rewrite other than a merge makes of an unfolded Compose.
Graph rewrite_graph(Graph graph, const RewriteAction& action, const Target& target, const PassLog& log);

// Narrows a Spec to the tiles of one run, keeping only the alignment that they all have.
void narrow_to_run(Spec& spec, int index, i64 origin, Run run);
void narrow_to_run(Spec& spec, const Cut& cut, i64 origin, Run run);

// Whether a move takes this operand along. A reduction's outputs share one accumulator, and move as one.
bool moves_operand(const Spec& spec, const MoveAction& action, int operand);

// The Expansion that a finished node stands for.
Expansion expansion_of(const ImplData& impl, const Target& target);

// The lanes of a vector along `index`: no more than a `width` that is not 0, than its size needs, or than
// divide its blocks. Below 2, there is no such vector.
int lanes_along(const Spec& spec, int index, const Target& target, int width = 0);

// The vectors or scalars that cover `indices`, in a Spec whose lanes are settled.
double vector_count(const Spec& spec, IndexSet indices);
// The different vectors in an operand's tile. They are fewer than that where windows overlap.
double distinct_vector_count(const Spec& spec, int operand);

}  // namespace kirsch::core
