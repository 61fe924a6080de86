#pragma once

#include <functional>

#include "impl/expand.h"

namespace kirsch::core {

// A hole or, if nothing is left to decide, a leaf.
Impl open_impl(Spec spec, const Target& target);

// The node that a legal action makes, with open bodies and, if the target schedules copies, an open helper.
Impl build_node(const Spec& spec, const Action& action, const Target& target);

// Replaces each hole.
Impl fill_holes(const Impl& impl, const std::function<Impl(const Spec&)>& fill);

// A naive Impl: it loops down to single elements, or vectors if there are lanes, and only then moves them.
Impl complete(const Spec& spec, const Target& target);

// How many of a node's children are its bodies or stages, and not a helper.
int scheduled_child_count(const ImplData& impl);

// The names for a child's Spec. Operands keep their names through moves and tiles.
Names child_names(const ImplData& impl, const Names& names, int child);

}  // namespace kirsch::core
