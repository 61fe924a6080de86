#pragma once

#include "spec/buffering.h"

// The Specs that arise when a buffer holds a factor of the term, in place of what that is computed from.
namespace kirsch::core {

// The conversion that an operand leads, or null.
const Conversion* conversion_of(const Operation& operation, int operand);

// `spec`, with the factor read from its lead, which has the factor's type and a dimension for each of its
// indices. A lone operand keeps its own dimensions. Its place is yet to be given by `with_buffer`.
Spec with_factor_read(const Spec& spec, const Conversion& conversion);

// Computes the factor into the buffer. For a lone operand it has a copy's operands, and otherwise all the
// inputs of `spec` and the buffer.
Spec conversion_spec(const Spec& spec, const Conversion& conversion, const BufferPlace& buffer);

}  // namespace kirsch::core
