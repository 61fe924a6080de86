#pragma once

#include <array>
#include <optional>

#include "narrow/ranges.h"

namespace kirsch::core {

// The positions that a convolution's indices run over together, as `2 * h + r` does.
using Window = SmallVector<Term, 2>;

// One of the two integers that a sum's term multiplies, less what may be taken off it.
struct Multiplicand {
  Stage value;  // Over the sum's own indices, with one result of type i32 and no output.
  Range range;
  // A node of the sum's stage that does not change within the sum, such as a zero point. The whole factor is
  // `value + offset_sign * offset`.
  NodeId offset = no_node;
  int offset_sign = 1;

  u64 indices = 0;
  bool is_known = false;  // At compile time.
  int largest_read = -1;  // Among `value.inputs`.
  bool is_read = false;   // It is that read, and nothing more.
  double elements = 0;    // The different values that it has.
  double source_bytes = 0;
  std::vector<Window> windows = {};
};

// The ways to see a factor: whole and, if it has an offset, without that.
using Multiplicands = std::vector<Multiplicand>;

// The two factors of a stage's innermost term, if that is a product of integers in a sum of up to 32 bits,
// and each could be given a tensor of its own.
std::optional<std::array<Multiplicands, 2>> multiplicands_of(const Stage& stage, const Tensors& tensors);

u64 indices_of(const Window& window);

}  // namespace kirsch::core
