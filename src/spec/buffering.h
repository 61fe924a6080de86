#pragma once

#include "spec/spec.h"

// The Specs that arise when an operand is given a buffer.
namespace kirsch::core {

// A buffer for an operand's tile, with one axis for each of the tile's dimensions.
struct BufferPlace {
  Layout layout;
  Placement placement;
};

// From an operand's address to the first element of its tile, in elements. It is 0 unless an index runs
// backwards.
Size first_element_offset(const Spec& spec, int operand);

// `spec`, with an operand in the buffer, where it has no overhang.
Spec with_buffer(const Spec& spec, int operand, const BufferPlace& buffer);

// Copies an input's tile, padding included, into the buffer, or the buffer into an output's tile. Its
// operands are the source, the source's guards, and the destination, each at its first element.
Spec copy_spec(const Spec& spec, int operand, const BufferPlace& buffer);
// Where those guards start, from the guards of `spec`.
std::vector<Binding> copy_guards(const Spec& spec, int operand);
Names copy_names(const Spec& spec, int operand, const Names& names, const std::string& buffer_name);

// `spec`'s reduction alone, with the buffer as its one output. The buffer has the first output's shape.
Spec reduce_into_buffer(const Spec& spec, const BufferPlace& buffer);

// Buffers that lie one after another, one for each tile of a reduction index.
struct PartialResults {
  int index = -1;
  i64 count = 1;
  Size stride = 0;
};

// What is left of `spec` after reduce_into_buffer: it combines the partial results, and finishes as `spec`
// would. The buffer is its last input.
Spec finish_from_buffer(const Spec& spec, const BufferPlace& buffer, PartialResults parts);

}  // namespace kirsch::core
