#pragma once

#include "cpu/space/nest.h"

// The choices that give an operand a buffer.
namespace kirsch::core {

bool is_packable(const Nest& nest, int operand);

// Packing a constant costs a call nothing, so it comes before all else. Returns whether there was one to
// pack.
bool add_constant_pack(const Nest& nest);
// Packs of whole inputs above the parallel loop, which all threads fill and then read.
void add_shared_packs(const Nest& nest);
// An input is packed just outside the loop that reuses it or, if it is strided or padded, anywhere.
void add_packs(const Nest& nest);
// Rows that start off a line cannot be stored past the caches, but a buffer that holds them all can.
void add_output_buffer(const Nest& nest);

// The size of the buffer for the factor that is computed from a narrow operand, if rows would share that.
std::optional<double> converted_bytes(const Nest& nest, int number);

}  // namespace kirsch::core
