#pragma once

#include "spec/spec.h"

namespace kirsch::core {

// One dimension of an operand.
struct Dimension {
  Access access;
  Axis axis;
  Overhang overhang;
};

// Everything that a Spec says about one operand. `operand.accesses` is ignored.
struct OperandView {
  Operand operand;
  std::vector<Dimension> dimensions;
  Placement placement;
};

OperandView view_of(const Spec& spec, int operand);
std::vector<OperandView> input_views(const Spec& spec);

// A counter that runs as `access` does, to be a guard.
OperandView guard_view(const Access& access);

// A Spec of `operation`, whose operands are replaced by `views`. One that does not overhang loses its fill.
Spec build_spec(Operation operation, const Shape& sizes, std::vector<OperandView> views, int threads);

// A Spec made from an outer one, or from a graph.
struct Piece {
  Spec spec;
  std::vector<Binding> bindings;
  Names names;
};

}  // namespace kirsch::core
