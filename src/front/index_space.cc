#include "front/index_space.h"

#include <cstdlib>

#include "graph/graph.h"

namespace kirsch::core {

int IndexSpace::add(std::string name, Size size) {
  if (++leaf_count_ > max_indices) refuse("a statement may have at most {} indices", max_indices);
  indices_.push_back({std::move(name), size});
  return static_cast<int>(indices_.size()) - 1;
}

std::string IndexSpace::unused_name(std::string wanted) const {
  while (std::ranges::find(indices_, wanted, &Index::name) != indices_.end()) wanted += '_';
  return wanted;
}

void IndexSpace::append_leaves(int index, i64 coefficient, std::vector<Term>& terms) const {
  const int high = indices_[index].high;
  if (high < 0) {
    terms.push_back({index, coefficient});
    return;
  }
  append_leaves(high, checked_multiply(coefficient, size(high + 1).fixed()), terms);
  append_leaves(high + 1, coefficient, terms);
}

Access IndexSpace::resolve(const Access& access) const {
  if (std::ranges::all_of(access.terms, [&](Term term) { return indices_[term.index].high < 0; }))
    return access;
  std::vector<Term> terms;
  for (const Term& term : access.terms) append_leaves(term.index, term.coefficient, terms);
  return add_scaled({}, {{terms.begin(), terms.end()}, access.offset, access.reach}, 1);
}

std::vector<int> IndexSpace::leaves() const {
  std::vector<Term> terms;
  for (std::size_t index = 0; index < count(); ++index) {
    if (!indices_[index].is_part) append_leaves(static_cast<int>(index), 1, terms);
  }
  std::vector<int> order(terms.size());
  std::ranges::transform(terms, order.begin(), &Term::index);
  return order;
}

Range IndexSpace::range_within(const Access& access, const std::function<i64(const Symbol&)>& bound) const {
  const auto range_of_size = [&](Size size) {
    size = substitute(size, ~SymbolSet{0}, [&](Symbol symbol) {
      if (symbol.most == no_bound) symbol.most = bound(symbol);
      return Size::of(std::move(symbol));
    });
    const bool is_open = !size.is_fixed() && (size.least() == -no_bound || size.most() == no_bound);
    return is_open ? Range{-0x1p64L, 0x1p64L}
                   : Range{static_cast<Number>(size.least()), static_cast<Number>(size.most())};
  };
  Range range = range_of_size(access.offset);
  const Access resolved = resolve(access);
  for (const Term& term : resolved.terms) {
    (term.coefficient < 0 ? range.low : range.high) +=
        static_cast<Number>(term.coefficient) * std::max<Number>(range_of_size(size(term.index)).high - 1, 0);
  }
  return range;
}

i64 IndexSpace::assumed_bound(const Symbol& symbol) {
  // A sum of eight still fits in 32 bits.
  constexpr i64 usual_bound = i64{1} << 28;
  return symbol.typical <= usual_bound / 4 ? usual_bound : std::max(i64{1} << 40, symbol.typical);
}

Range IndexSpace::range_of(const Access& access) const {
  return range_within(access, [&](const Symbol& symbol) {
    if (std::ranges::count(assumed_, symbol) == 0) assumed_.push_back(symbol);
    return assumed_bound(symbol);
  });
}

bool IndexSpace::fits_64_bits(const Access& access) const {
  // Sizes alone are checked for overflow when they are given.
  if (access.terms.empty()) return true;
  return range_within(access, [](const Symbol& symbol) { return std::max(i64{1} << 28, symbol.typical); })
      .fits(DType::I64);
}

SymbolSet IndexSpace::symbols_of(const Access& access) const {
  SymbolSet symbols = access.offset.symbols();
  const Access resolved = resolve(access);
  for (const Term& term : resolved.terms) symbols |= size(term.index).symbols();
  return symbols;
}

Ends IndexSpace::ends_of(const Access& access) const {
  Shape extents;
  for (const Index& index : indices_) extents.push_back(index.size);
  return core::ends_of(resolve(access), extents);
}

bool IndexSpace::has_empty_index(const Access& access) const {
  return std::ranges::any_of(access.terms, [&](Term term) { return size(term.index) == 0; });
}

// The size of the low part that leaves the rest of `term` a multiple of `divisor`, or 0 if there is none.
i64 IndexSpace::low_size_for(Term term, i64 divisor) const {
  if (divisor % term.coefficient != 0 || !indices_[term.index].may_split) return 0;
  const i64 low_size = std::abs(divisor / term.coefficient);
  return !is_at_most(size(term.index), low_size) && size(term.index).divisor() % low_size == 0 ? low_size : 0;
}

void IndexSpace::split(int index, i64 low_size) {
  const auto add_part = [&](std::string_view suffix, Size part_size) {
    indices_.push_back(
        {.name = unused_name(name(index) + std::string(suffix)), .size = part_size, .is_part = true});
  };
  indices_[index].high = static_cast<int>(count());
  add_part("_hi", floor_div(size(index), low_size));
  add_part("_lo", low_size);
  ++leaf_count_;
}

std::optional<IndexSpace::Division> IndexSpace::divide(const Access& access, Size divisor) {
  if (divisor.is_fixed()) return divide_by_splitting(access, divisor.fixed());
  return ends_of(access).are_within(divisor) ? std::optional(Division{{}, access}) : std::nullopt;
}

// The terms that are multiples of the divisor go to the quotient. The others must stay between two
// neighbouring multiples, and splitting an index moves its high part from these to the first kind.
std::optional<IndexSpace::Division> IndexSpace::divide_by_splitting(const Access& access, i64 divisor) {
  // Leaves room for the reductions that the statement may have yet to declare.
  constexpr int most_indices_to_split = max_rank;
  if (divisor <= 0) return std::nullopt;
  const Access whole = resolve(access);
  const Size shift = whole.offset.without_constant();
  if (shift.divisor() % divisor != 0) return std::nullopt;
  Range rest{static_cast<Number>(whole.offset.constant()), static_cast<Number>(whole.offset.constant())};
  std::vector<std::pair<int, i64>> splits;
  for (const Term& term : whole.terms) {
    if (term.coefficient % divisor == 0) continue;
    const i64 low_size = low_size_for(term, divisor);
    if (low_size > 0) splits.emplace_back(term.index, low_size);
    if (low_size == 0 && !size(term.index).is_fixed()) return std::nullopt;
    const i64 last = std::max<i64>((low_size > 0 ? low_size : size(term.index).fixed()) - 1, 0);
    (term.coefficient < 0 ? rest.low : rest.high) +=
        static_cast<Number>(term.coefficient) * static_cast<Number>(last);
  }
  if (!rest.fits(DType::I64)) return std::nullopt;
  const auto by = static_cast<Number>(divisor);
  const Range multiples = range_of_integers(Op::FloorDivide, rest, {by, by});
  const bool has_room = splits.empty() || leaf_count_ + std::ssize(splits) <= most_indices_to_split;
  if (!multiples.is_point() || !has_room) return std::nullopt;

  for (const auto& [index, low_size] : splits) split(index, low_size);
  const Access parts = resolve(whole);
  Access quotient{{}, floor_div(shift, divisor) + static_cast<i64>(multiples.low), 0};
  for (const Term& term : parts.terms) {
    if (term.coefficient % divisor == 0) quotient.terms.push_back({term.index, term.coefficient / divisor});
  }
  return Division{quotient, add_scaled(parts, quotient, -divisor)};
}

}  // namespace kirsch::core
