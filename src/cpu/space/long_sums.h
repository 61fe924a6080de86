#pragma once

#include "cpu/space/nest.h"

// The search's promise of accuracy: no float accumulator takes more than `most_additions` in a row. It is no
// rule of thumb, and holds in the wide space too.
namespace kirsch::core {

// The terms that one register tile may sum.
double most_terms(const Nest& nest);
// The terms that each part of a split must have, or adding up the parts would be too long a sum.
double least_terms(const Nest& nest);
// Whether the reduction must still be split.
bool is_sum_too_long(const Nest& nest);
// A loop over the reduction whose tiles have about `terms` terms. It has no sizes if its tiles, or their
// number, would make a sum too long.
LoopAction accurate_split(const Nest& nest, double terms);

// A long sum is added up in levels, each starting from zero, and one whose partial results do not fit its
// output is added up in a buffer. Returns whether that decides the next node.
bool add_staging(const Nest& nest);

// The terms of a reduction, at the largest sizes that it is scheduled for.
double longest_sum(const Spec& spec);

}  // namespace kirsch::core
