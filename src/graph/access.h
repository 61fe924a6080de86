#pragma once

#include "graph/layout.h"

namespace kirsch::core {

struct Term {
  int index = 0;
  i64 coefficient = 1;
  bool operator==(const Term&) const = default;
};

// The positions along one dimension that a point of the index space touches:
//   sum(coefficient * index) + offset + (0 to reach).
// Terms are sorted by index, and none has a zero coefficient. A gathered dimension has no terms, and
// reaches over its whole extent; a Subscript node picks the position.
struct Access {
  SmallVector<Term, 2> terms;
  Size offset = 0;
  Size reach = 0;

  static Access of_index(int index) { return {{{index, 1}}, 0, 0}; }
  // Whether this is one index and nothing else.
  [[nodiscard]] bool is_plain() const {
    return terms.size() == 1 && terms[0].coefficient == 1 && offset == 0 && reach == 0;
  }
  [[nodiscard]] i64 coefficient_of(int index) const {
    for (const Term& term : terms) {
      if (term.index == index) return term.coefficient;
    }
    return 0;
  }
  bool operator==(const Access&) const = default;
};

// a + factor * b, checked for overflow. `factor` is positive if b has a reach.
[[nodiscard]] Access add_scaled(Access a, const Access& b, i64 factor);

// The first and last position touched when each index runs over [0, its size); an empty index counts as 1.
// What varies has its typical value.
struct Span {
  i64 first = 0;
  i64 last = 0;
  [[nodiscard]] i64 extent() const { return last - first + 1; }
};
inline Span span_of(const Access& access, const Sizes& sizes) {
  Span span{
      access.offset.typical(),
      access.offset.typical() + std::max<i64>(access.reach.typical(), access.reach.is_fixed() ? -1 : 1)};
  for (const Term& term : access.terms) {
    (term.coefficient < 0 ? span.first : span.last) +=
        term.coefficient * std::max<i64>(sizes[term.index] - 1, 0);
  }
  return span;
}

// The same at every run, where no index is empty.
struct Ends {
  Size first = 0;
  Size last = 0;
  [[nodiscard]] Size extent() const { return last - first + 1; }
  // Whether they are sure to lie within a dimension of this extent.
  [[nodiscard]] bool are_within(Size dimension) const {
    return is_at_most(0, first) && is_at_most(last, dimension - 1);
  }
};
Ends ends_of(const Access& access, const Shape& extents);

// Whether it touches the same positions at every run.
bool is_fixed(const Access& access, const Shape& extents);

}  // namespace kirsch::core
