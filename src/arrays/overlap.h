#pragma once

#include <kirsch/tensor.hpp>

namespace kirsch::core {

// The question is as hard as subset sum, so the search for an answer is bounded.
enum class Overlap : std::uint8_t { No, Yes, Unknown };

// Whether a byte belongs to an element of each view. Interleaved views share none.
Overlap overlap_between(const View& a, const View& b);
// Whether a byte belongs to two elements of the view.
Overlap overlap_within(const View& view);

}  // namespace kirsch::core
