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
  a.offset = checked_add(a.offset, checked_multiply(b.offset, factor));
  a.reach = checked_add(a.reach, checked_multiply(b.reach, factor));
  return a;
}

}  // namespace kirsch::core
