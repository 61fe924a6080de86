#include "arrays/overlap.h"

#include <numeric>

#include "arrays/views.h"

namespace kirsch::core {
namespace {

__extension__ using Wide = __int128;

// Decides whether sum(step * x) = total has a solution in integers, each x within its bounds. It fixes the
// unknowns by falling step, and tries only values that leave a total which the rest can reach. For views
// cut from one array that is a value or two at each depth.
class OffsetEquation {
 public:
  explicit OffsetEquation(Wide total) : total_(total) {}

  void add(i64 step, i64 least, i64 most) {
    total_ -= Wide{step} * (step < 0 ? most : least);
    if (step == 0 || least == most) return;
    for (Unknown& unknown : unknowns_) {
      if (unknown.step != std::abs(step)) continue;
      unknown.most += Wide{most} - least;
      return;
    }
    unknowns_.push_back({std::abs(step), Wide{most} - least});
  }

  Overlap solve() {
    std::ranges::sort(unknowns_, {}, &Unknown::step);
    Wide reach = 0;
    for (Unknown& unknown : unknowns_) {
      unknown.reach_below = reach;
      reach += unknown.step * unknown.most;
    }
    // Interleaved views differ by more than the finest unknown, modulo the coarser steps.
    i64 divisor = 0;
    for (std::size_t n = unknowns_.size(); n-- > 0;) {
      divisor = std::gcd(divisor, unknowns_[n].step);
      if (total_ % divisor > unknowns_[n].reach_below) return Overlap::No;
    }
    return solve(unknowns_.size(), total_);
  }

 private:
  // Runs from 0 to `most`.
  struct Unknown {
    i64 step;
    Wide most;
    Wide reach_below = 0;  // The largest sum of those with smaller steps.
  };

  Overlap solve(std::size_t count, Wide total) {
    if (count == 0 || total < 0) return total == 0 ? Overlap::Yes : Overlap::No;
    const Unknown& unknown = unknowns_[count - 1];
    for (Wide x = std::min(unknown.most, total / unknown.step);
         x >= 0 && total - (x * unknown.step) <= unknown.reach_below; --x) {
      if (--tries_left_ < 0) return Overlap::Unknown;
      if (const Overlap found = solve(count - 1, total - (x * unknown.step)); found != Overlap::No)
        return found;
    }
    return Overlap::No;
  }

  Wide total_;
  SmallVector<Unknown, 12> unknowns_;
  int tries_left_ = 10000;
};

bool has_no_elements(const View& view) { return std::ranges::find(view.shape(), 0) != view.shape().end(); }

}  // namespace

Overlap overlap_between(const View& a, const View& b) {
  if (has_no_elements(a) || has_no_elements(b)) return Overlap::No;
  OffsetEquation equation(Wide{reinterpret_cast<u64>(b.data())} - reinterpret_cast<u64>(a.data()));
  for (std::size_t d = 0; d < a.shape().size(); ++d) equation.add(a.byte_strides()[d], 0, a.shape()[d] - 1);
  for (std::size_t d = 0; d < b.shape().size(); ++d) equation.add(b.byte_strides()[d], 1 - b.shape()[d], 0);
  equation.add(1, 1 - bytes_of(b.type()), bytes_of(a.type()) - 1);
  return equation.solve();
}

// The unknowns are the differences between two positions, of which the first that is not 0 is positive.
Overlap overlap_within(const View& view) {
  if (has_no_elements(view)) return Overlap::No;
  const View::Numbers shape = view.shape();
  for (std::size_t first = 0; first < shape.size(); ++first) {
    if (shape[first] == 1) continue;
    OffsetEquation equation(0);
    for (std::size_t d = first; d < shape.size(); ++d) {
      equation.add(view.byte_strides()[d], d == first ? 1 : 1 - shape[d], shape[d] - 1);
    }
    equation.add(1, 1 - bytes_of(view.type()), bytes_of(view.type()) - 1);
    if (const Overlap found = equation.solve(); found != Overlap::No) return found;
  }
  return Overlap::No;
}

}  // namespace kirsch::core
