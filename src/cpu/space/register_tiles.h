#pragma once

#include "cpu/cost/formula_work.h"
#include "cpu/space/rules.h"
#include "search/space.h"

namespace kirsch::core {

// The register tiles that are worth a search, the likeliest first.
std::vector<RegisterTile> register_tiles_for(const Spec& spec, const FormulaWork& formula_work,
                                             const Target& target, Rules rules);

// Whether an operand's neighbours along an index are neighbours in memory.
inline bool is_unit_stride(const Spec& spec, int operand, int index) {
  return spec.operand(operand).has_traffic() && offset_along(spec, operand, index, 1) == 1;
}

// The term's inputs, among the first 64, that an index subscripts. Indices that agree in this have one
// family.
u64 readers_of(const Spec& spec, int index);

// The parallel index along which the operand's windows over `window_index` overlap, or -1.
int window_partner(const Spec& spec, int operand, int window_index);

}  // namespace kirsch::core
