#pragma once

#include "emit/x86/place.h"

// Some adjacent lanes, without AVX-512's masks. AVX2 has no masked move of elements below 4 bytes, and AMD's
// cores take a dozen cycles or more for its masked store. A loop's rows have one length, so the tests here
// are predicted. `packed` is as in packing.h.
namespace kirsch::core::x86 {

// For a fixed range: the fewest aligned pieces of the register.
void store_in_pieces(const Vector& x, Operand packed, const Place& place);
// For an end that is known only at run time, no start, and elements of 4 or 8 bytes.
void store_in_tested_pieces(const Vector& x, Operand packed, const Place& place);

// These two are for a range that is known only at run time, and elements of 1 or 2 bytes. The load gives the
// packed form.
void store_in_two_pieces(const Vector& x, Operand packed, const Place& place);
Operand load_in_words(const Vector& shape, const Place& place);

}  // namespace kirsch::core::x86
