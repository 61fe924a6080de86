#include "graph/access.h"

namespace kirsch::core {

Access add_scaled(Access a, const Access& b, i64 factor) {
  for (const Term& term : b.terms) {
    const i64 scaled = checked_multiply(term.coefficient, factor);
    auto* same = std::ranges::find(a.terms, term.index, &Term::index);
    if (same == a.terms.end()) {
      a.terms.push_back({term.index, scaled});
    } else {
      same->coefficient = checked_add(same->coefficient, scaled);
    }
  }
  const auto* kept =
      std::remove_if(a.terms.begin(), a.terms.end(), [](Term t) { return t.coefficient == 0; });
  a.terms.resize(kept - a.terms.begin());
  std::ranges::sort(a.terms, {}, &Term::index);
  a.offset = a.offset + (b.offset * factor);
  a.reach = a.reach + (b.reach * factor);
  return a;
}

Ends ends_of(const Access& access, const Shape& extents) {
  Ends ends{access.offset, access.offset + access.reach};
  for (const Term& term : access.terms) {
    if (extents[term.index] != 0)
      (term.coefficient < 0 ? ends.first : ends.last) += (extents[term.index] - 1) * term.coefficient;
  }
  return ends;
}

bool is_fixed(const Access& access, const Shape& extents) {
  return access.offset.is_fixed() && access.reach.is_fixed() &&
         std::ranges::all_of(access.terms, [&](Term term) { return extents[term.index].is_fixed(); });
}

}  // namespace kirsch::core
