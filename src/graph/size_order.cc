// Proofs that one Size is at most another, and the minima and maxima that those simplify.
#include <algorithm>

#include "graph/size.h"

namespace kirsch::core {
namespace {

// Removes the factors of a polynomial that are no symbols, one at a time and the outermost first, until its
// bounds show its sign.
class SignProver {
 public:
  bool is_never_negative(Size size) {
    if (size.least() >= 0) return true;
    if (size.most() < 0 || --steps_left_ < 0) return false;
    const Product* chosen = nullptr;
    int deepest = 0;
    for (const Product& product : size.products()) {
      const int depth = product.factors.size() == 1 ? depth_of(*product.factors[0]) : 0;
      if (depth > deepest) std::tie(deepest, chosen) = std::pair(depth, &product);
    }
    if (chosen == nullptr) return false;
    const Factor& factor = *chosen->factors[0];
    const i64 scale = chosen->coefficient;
    const Size rest = size - Size::of(*chosen);
    if (factor.kind == Factor::Kind::Quotient) {
      // b * (a // b) is from a - (b - 1) to a, and a multiple of b that is above -b is not negative.
      const Size slack = factor.b - 1;
      return is_never_negative((rest * factor.b) + ((scale > 0 ? factor.a - slack : factor.a) * scale) +
                               slack);
    }
    const bool holds_at_a = is_never_negative(rest + (factor.a * scale));
    const bool needs_both = (factor.kind == Factor::Kind::Minimum) == (scale > 0);
    return holds_at_a != needs_both ? holds_at_a : is_never_negative(rest + (factor.b * scale));
  }

 private:
  static int depth_of(const Factor& factor) {
    if (factor.kind == Factor::Kind::Symbol) return 0;
    int inner = 0;
    for (const Size argument : {factor.a, factor.b}) {
      for (const Product& product : argument.products()) {
        for (const Factor* part : product.factors) inner = std::max(inner, depth_of(*part));
      }
    }
    return inner + 1;
  }

  int steps_left_ = 24;
};

Size extremum(Factor::Kind kind, Size a, Size b) {
  if (is_at_most(a, b)) return kind == Factor::Kind::Minimum ? a : b;
  if (is_at_most(b, a)) return kind == Factor::Kind::Minimum ? b : a;
  if (std::pair(a.is_fixed(), a.hash()) > std::pair(b.is_fixed(), b.hash())) std::swap(a, b);
  return size_of_factor({kind, a, b});
}

}  // namespace

bool prove_at_most(Size a, Size b) {
  if (a.typical() > b.typical()) return false;
  if (a == b || (a.most() <= b.least() && a.most() != no_bound && b.least() != -no_bound)) return true;
  try {
    return SignProver().is_never_negative(b - a);
  } catch (const Error&) {
    return false;  // The proof's own numbers overflowed.
  }
}

Size minimum(Size a, Size b) { return extremum(Factor::Kind::Minimum, a, b); }
Size maximum(Size a, Size b) { return extremum(Factor::Kind::Maximum, a, b); }

}  // namespace kirsch::core
