#include "graph/size.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <numeric>

namespace kirsch::core {
namespace {

// Past this many, a polynomial is of no use, and multiplying more of them would take for ever.
constexpr std::size_t most_products = 4096;
constexpr std::size_t most_factors = 64;

// Keeps one copy of each value, for ever: a process meets few different ones. It takes no lock, so a fork
// may happen at any time.
template <class Value>
class Interned {
 public:
  template <class IsSame>
  const Value* find_or_add(Value value, IsSame is_same) {
    std::atomic<const Entry*>& bucket = buckets_[value.facts.hash % buckets_.size()];
    const auto find = [&](const Value& wanted, const Entry* entry) -> const Value* {
      while (entry != nullptr &&
             !(entry->value.facts.hash == wanted.facts.hash && is_same(entry->value, wanted)))
        entry = entry->next;
      return entry != nullptr ? &entry->value : nullptr;
    };
    const Entry* first = bucket.load();
    if (const Value* known = find(value, first)) return known;
    auto added = std::make_unique<Entry>(Entry{std::move(value), first});
    while (!bucket.compare_exchange_weak(added->next, added.get())) {
      if (const Value* known = find(added->value, added->next)) return known;
    }
    return &added.release()->value;
  }

 private:
  struct Entry {
    Value value;
    const Entry* next;
  };
  std::array<std::atomic<const Entry*>, 1 << 13> buckets_{};
};

// Arithmetic on bounds. One that overflows becomes none.
i64 as_bound(__int128_t value) {
  return static_cast<i64>(std::clamp<__int128_t>(value, -no_bound, no_bound));
}
bool is_open(i64 bound) { return bound == no_bound || bound == -no_bound; }
i64 add_bounds(i64 a, i64 b) { return is_open(a) ? a : is_open(b) ? b : as_bound(__int128_t{a} + b); }

i64 floor_of_quotient(i64 dividend, i64 divisor) {
  return (dividend / divisor) - (dividend % divisor < 0 ? 1 : 0);
}
i64 divide_bound(i64 bound, i64 divisor) {
  return is_open(bound) ? bound : floor_of_quotient(bound, divisor);
}

Facts facts_of(const Product& product) {
  const i64 scale = product.coefficient;
  Facts total{scale, scale, scale, 0, mix_hash(1, scale)};
  for (const Factor* factor : product.factors) {
    const Facts& part = factor->facts;
    const auto [least, most] =
        std::minmax({__int128_t{total.least} * part.least, __int128_t{total.least} * part.most,
                     __int128_t{total.most} * part.least, __int128_t{total.most} * part.most});
    total = {checked_multiply(total.typical, part.typical), as_bound(least), as_bound(most),
             total.symbols | part.symbols, mix_hash(total.hash, part.hash)};
  }
  return total;
}

Facts facts_of(const Factor& factor) {
  const auto& [kind, a, b, symbol, unset] = factor;
  const SymbolSet symbols = a.symbols() | b.symbols();
  const u64 hash = mix_hash(mix_hash(static_cast<u64>(kind) + 2, a.hash()), b.hash());
  switch (kind) {
    case Factor::Kind::Symbol:
      return {symbol.typical, symbol.least, symbol.most, SymbolSet{1} << symbol.number,
              mix_hash(mix_hash(mix_hash(mix_hash(hash, symbol.number), symbol.typical), symbol.least),
                       symbol.most)};
    case Factor::Kind::Quotient:
      return {floor_of_quotient(a.typical(), b.fixed()), divide_bound(a.least(), b.fixed()),
              divide_bound(a.most(), b.fixed()), symbols, hash};
    case Factor::Kind::Minimum:
      return {std::min(a.typical(), b.typical()), std::min(a.least(), b.least()),
              std::min(a.most(), b.most()), symbols, hash};
    case Factor::Kind::Maximum:
      return {std::max(a.typical(), b.typical()), std::max(a.least(), b.least()),
              std::max(a.most(), b.most()), symbols, hash};
  }
  KIRSCH_UNREACHABLE();
}

// A program's symbols come in their own order, which reads best.
bool is_earlier(const Factor* a, const Factor* b) {
  return std::tuple(a->kind, a->symbol.number, a->facts.hash) <
         std::tuple(b->kind, b->symbol.number, b->facts.hash);
}

const Factor* lone_factor(Size size) {
  const std::span<const Product> products = size.products();
  return products.size() == 1 && products[0].coefficient == 1 && products[0].factors.size() == 1
             ? products[0].factors[0]
             : nullptr;
}

}  // namespace

Size size_of_factor(Factor factor) {
  factor.facts = facts_of(factor);
  if (factor.facts.least == factor.facts.most && !is_open(factor.facts.most)) return factor.facts.least;
  static auto* const factors = new Interned<Factor>;
  const Factor* kept = factors->find_or_add(std::move(factor), [](const Factor& x, const Factor& y) {
    return x.kind == y.kind && x.a == y.a && x.b == y.b && x.symbol == y.symbol;
  });
  return Size::of({1, {kept}});
}

Size Size::of(Symbol symbol) { return size_of_factor({.symbol = std::move(symbol)}); }

Size Size::of(const Product& product) {
  return product.factors.empty() ? product.coefficient : normalized({product}, 0);
}

Size Size::normalized(std::vector<Product> products, i64 constant) {
  std::ranges::sort(products, [](const Product& x, const Product& y) {
    return std::ranges::lexicographical_compare(x.factors, y.factors, is_earlier);
  });
  Polynomial sum;
  for (Product& product : products) {
    if (sum.products.empty() || sum.products.back().factors != product.factors) {
      sum.products.push_back(std::move(product));
    } else {
      sum.products.back().coefficient = checked_add(sum.products.back().coefficient, product.coefficient);
    }
  }
  std::erase_if(sum.products, [](const Product& product) { return product.coefficient == 0; });
  if (sum.products.empty()) return constant;
  for (const Product& product : sum.products) {
    const Facts part = facts_of(product);
    const Facts& total = sum.facts;
    // Open on either side wins over the other side's overflow.
    sum.facts = {checked_add(total.typical, part.typical),
                 std::min(add_bounds(total.least, part.least), add_bounds(part.least, total.least)),
                 std::max(add_bounds(total.most, part.most), add_bounds(part.most, total.most)),
                 total.symbols | part.symbols, mix_hash(total.hash, part.hash)};
  }
  static auto* const polynomials = new Interned<Polynomial>;
  return {
      polynomials->find_or_add(
          std::move(sum), [](const Polynomial& x, const Polynomial& y) { return x.products == y.products; }),
      constant};
}

Size Size::add(Size a, Size b) {
  const i64 constant = checked_add(a.constant(), b.constant());
  if (a.is_fixed() || b.is_fixed()) return {a.is_fixed() ? b.varying_ : a.varying_, constant};
  std::vector<Product> products = a.varying_->products;
  products.insert(products.end(), b.products().begin(), b.products().end());
  return normalized(std::move(products), constant);
}

Size Size::multiply(Size a, Size b) {
  if (a == 0 || b == 1) return a;
  if (b == 0 || a == 1) return b;
  std::vector<Product> products;
  const auto append = [&](Product product, i64 scale) {
    if (scale == 0) return;
    if (products.size() == most_products || product.factors.size() > most_factors)
      refuse("a size that is given at run time is too complicated a formula");
    product.coefficient = checked_multiply(product.coefficient, scale);
    products.push_back(std::move(product));
  };
  for (const Product& y : b.products()) append(y, a.constant());
  for (const Product& x : a.products()) {
    append(x, b.constant());
    for (const Product& y : b.products()) {
      Product both = x;
      for (const Factor* factor : y.factors) both.factors.push_back(factor);
      std::ranges::sort(both.factors, is_earlier);
      append(std::move(both), y.coefficient);
    }
  }
  return normalized(std::move(products), checked_multiply(a.constant(), b.constant()));
}

i64 Size::least() const { return is_fixed() ? typical_ : add_bounds(varying_->facts.least, constant()); }
i64 Size::most() const { return is_fixed() ? typical_ : add_bounds(varying_->facts.most, constant()); }

i64 Size::common_divisor() const {
  u64 divisor = 0;
  const auto include = [&](i64 value) {
    divisor = std::gcd(divisor, value < 0 ? -static_cast<u64>(value) : value);
  };
  include(constant());
  for (const Product& product : products()) include(product.coefficient);
  return static_cast<i64>(divisor);
}

const Symbol* Size::symbol() const {
  const Factor* factor = constant() == 0 ? lone_factor(*this) : nullptr;
  return factor != nullptr && factor->kind == Factor::Kind::Symbol ? &factor->symbol : nullptr;
}

Size floor_div(Size dividend, i64 divisor) {
  if (dividend.is_fixed()) return floor_of_quotient(dividend.fixed(), divisor);
  // Multiples of the divisor leave the quotient.
  std::vector<Product> whole;
  std::vector<Product> left;
  for (Product product : dividend.products()) {
    const bool is_multiple = product.coefficient % divisor == 0;
    if (is_multiple) product.coefficient /= divisor;
    (is_multiple ? whole : left).push_back(std::move(product));
  }
  const i64 carry = floor_of_quotient(dividend.constant(), divisor);
  const Size outside = Size::normalized(std::move(whole), carry);
  const Size rest = Size::normalized(std::move(left), dividend.constant() - (carry * divisor));
  if (rest.is_fixed()) return outside;
  if (const i64 common = std::gcd(rest.without_constant().divisor(), divisor); common > 1)
    return outside + floor_div(floor_div(rest, common), divisor / common);
  if (const Factor* inner = lone_factor(rest); inner != nullptr && inner->kind == Factor::Kind::Quotient)
    return outside +
           floor_div(inner->a + (inner->b * rest.constant()), checked_multiply(inner->b.fixed(), divisor));
  return outside + size_of_factor({Factor::Kind::Quotient, rest, divisor});
}

std::optional<Size> exact_quotient(Size dividend, Size divisor) {
  if (dividend == divisor && divisor != 0) return 1;
  if (divisor.is_fixed()) {
    const bool divides = divisor.fixed() > 0 && dividend.divisor() % divisor.fixed() == 0;
    return divides ? std::optional(floor_div(dividend, divisor.fixed())) : std::nullopt;
  }
  if (divisor.constant() != 0 || divisor.products().size() != 1 || dividend.constant() != 0)
    return std::nullopt;
  const Product& part = divisor.products()[0];
  Size quotient = 0;
  for (const Product& product : dividend.products()) {
    Product rest{product.coefficient / part.coefficient, {}};
    std::ranges::set_difference(product.factors, part.factors, std::back_inserter(rest.factors), is_earlier);
    if (product.coefficient % part.coefficient != 0 ||
        rest.factors.size() + part.factors.size() != product.factors.size())
      return std::nullopt;
    quotient += Size::of(rest);
  }
  return quotient;
}

Size substitute(Size size, SymbolSet symbols, const std::function<Size(const Symbol&)>& replacement) {
  if ((size.symbols() & symbols) == 0) return size;
  const auto replaced = [&](const Factor& factor) {
    if ((factor.facts.symbols & symbols) == 0) return Size::of({1, {&factor}});
    if (factor.kind == Factor::Kind::Symbol) return replacement(factor.symbol);
    const Size a = substitute(factor.a, symbols, replacement);
    const Size b = substitute(factor.b, symbols, replacement);
    if (factor.kind == Factor::Kind::Quotient) return floor_div(a, b.fixed());
    return factor.kind == Factor::Kind::Minimum ? minimum(a, b) : maximum(a, b);
  };
  Size sum = size.constant();
  for (const Product& product : size.products()) {
    Size term = product.coefficient;
    for (const Factor* factor : product.factors) term *= replaced(*factor);
    sum += term;
  }
  return sum;
}

i64 evaluate(Size size, std::span<const i64> values) {
  if (size.is_fixed()) return size.fixed();
  return substitute(size, ~SymbolSet{0}, [&](const Symbol& symbol) { return values[symbol.number]; }).fixed();
}

}  // namespace kirsch::core
