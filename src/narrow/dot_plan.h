#pragma once

#include "narrow/factor.h"
#include "target/dots.h"

namespace kirsch::core {

// The points of a sum that one term of its dots covers: every value of the `low` indices, the least
// significant first, and `part` neighbouring values of `top`. That index then counts the terms.
struct Grouping {
  std::vector<int> low;
  int top = 0;
  i64 part = 1;
  Size terms = 0;
  bool is_ragged = false;  // The last term passes the end of `top`, and is filled with zeros.

  [[nodiscard]] u64 indices() const;
};

// How one factor becomes words.
struct WordPlan {
  enum class Source : std::uint8_t {
    Direct,     // Its tensor already holds them.
    Staged,     // A stage writes its elements, which are then read as words.
    Assembled,  // A stage puts whole words together. For a constant, that runs at compile time.
  };
  const Multiplicand* factor = nullptr;
  i64 shift = 0;  // It is taken off every value, so that all fit `element`.
  DType element = DType::I8;
  Source source = Source::Direct;
  int field_bits = 8;  // What each element takes in memory.

  [[nodiscard]] bool has_offset() const { return shift != 0 || factor->offset != no_node; }
};

struct DotPlan {
  Dot dot = Dot::Vpmaddwd;
  std::array<WordPlan, 2> sides;  // The left, and the right.
  Grouping grouping;
  int words = 1;  // Of each side, in one term.
  // For a dot whose sums have 16 bits: how many of its results are sure to add up within those, and how many
  // terms are added so before they are widened. With 0, each term widens its own.
  i64 run = 0;
  i64 narrow_terms = 0;
  u64 run_indices = 0;  // If those are all the terms along `top`: other indices that a run covers whole.
};

// The cheapest exact way to compute a stage's innermost sum with one of these instructions, unless plain
// multiplies are cheaper. It points into `factors`.
std::optional<DotPlan> plan_dots(const Stage& stage, const std::array<Multiplicands, 2>& factors,
                                 std::span<const DotInstruction> instructions, const Tensors& tensors);

// How a use with the grouping's indices reads word number `word` of each term, if its tensor has those whole.
std::optional<Use> in_words(Use use, const Stage& stage, const Grouping& grouping, DType type, int word,
                            const Tensors& tensors);

}  // namespace kirsch::core
