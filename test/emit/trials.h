#pragma once

#include "emit/trial.h"

// Statements that try every emitter alike. `vector_bytes` is the native width. Those that take a `share` keep
// that fraction of their cases, at random, for an emitter whose compiler is slow.
namespace kirsch::core {

// Which numbers of lanes to try: those that give lanes of 4 or 8 bytes, or those that give narrow ones.
enum class Widths : std::uint8_t { Wide, Narrow };

// Every primitive on every type and number of lanes, with and without constant arguments.
void add_operations(Trial& trial, int vector_bytes, double share = 1, Widths widths = Widths::Wide);
void add_conversions(Trial& trial, int vector_bytes, double share = 1, Widths widths = Widths::Wide);
// Loads, stores and gathers of all strides and ranges of lanes, against the faulting pages.
void add_accesses(Trial& trial, int vector_bytes, double share = 1, Widths widths = Widths::Wide);
// LoadInteger of every type, likewise.
void add_integer_loads(Trial& trial);
// Whole loads at strides of 2 to 4 elements, and StoreInterleaved, likewise.
void add_interleaved_accesses(Trial& trial, int vector_bytes, double share = 1, Widths widths = Widths::Wide);
// Every range of adjacent lanes, fixed and at run time, likewise.
void add_every_range(Trial& trial, DType type, int lanes, double share = 1);
// Zip, Fold, Blend and Ramp.
void add_shuffles(Trial& trial, int vector_bytes, double share = 1, Widths widths = Widths::Wide);
void add_scalar_arithmetic(Trial& trial, double share = 1);
// Nested loops and branches over more live values than there are registers, or fewer.
void add_random_program(Trial& trial, int vector_bytes, Widths widths = Widths::Wide);
// A Call and a Parallel with this many arguments. Check 7 fails in one task.
void add_calls(Trial& trial, int argument_count);

}  // namespace kirsch::core
