#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/arithmetic.h"
#include "base/small_vector.h"

namespace kirsch::core {

// A set of symbols, one bit for each number.
using SymbolSet = u64;
// A program's own sizes have the numbers below this, and the extents of loops' tiles the rest.
constexpr int max_program_symbols = 32;
constexpr int max_symbols = 64;
// As a bound, this or its negative stands for none.
constexpr i64 no_bound = INT64_MAX;

// A number that is given at run time. Schedules are priced at its typical value, and are right for all.
struct Symbol {
  int number = 0;
  i64 typical = 0;
  i64 least = 0;
  i64 most = no_bound;
  std::string name = {};
  bool operator==(const Symbol&) const = default;
};

struct Factor;

// A multiple of a product of factors.
struct Product {
  i64 coefficient = 1;
  SmallVector<const Factor*, 2> factors;
  bool operator==(const Product&) const = default;
};

// What is known of a value for all values of its symbols.
struct Facts {
  i64 typical = 0;
  i64 least = 0;
  i64 most = 0;
  SymbolSet symbols = 0;
  u64 hash = 0;  // The same on every run and machine.
};

struct Polynomial {
  std::vector<Product> products;
  Facts facts;
};

// An extent, a stride or an offset: a fixed number, or a polynomial in symbols, quotients, minima and maxima.
// Polynomials have a normal form and are made once, so `==` is quick. It means equal at every run; two Sizes
// that it tells apart may still be equal at some. Arithmetic refuses what overflows 64 bits.
class Size {
 public:
  constexpr Size(i64 value = 0) : typical_(value) {}
  static Size of(Symbol symbol);
  static Size of(const Product& product);

  [[nodiscard]] bool is_fixed() const { return varying_ == nullptr; }
  [[nodiscard]] i64 fixed() const {
    KIRSCH_CHECK(is_fixed());
    return typical_;
  }
  [[nodiscard]] i64 typical() const { return typical_; }
  [[nodiscard]] i64 least() const;
  [[nodiscard]] i64 most() const;
  [[nodiscard]] SymbolSet symbols() const { return is_fixed() ? 0 : varying_->facts.symbols; }
  // A fixed Size's is its value. Tuned schedules are stored under these, so they never change.
  [[nodiscard]] u64 hash() const {
    return is_fixed() ? typical_ : mix_hash(varying_->facts.hash, constant());
  }

  // It is the sum of `constant` and of `products`.
  [[nodiscard]] i64 constant() const { return is_fixed() ? typical_ : typical_ - varying_->facts.typical; }
  [[nodiscard]] std::span<const Product> products() const {
    return is_fixed() ? std::span<const Product>() : varying_->products;
  }
  [[nodiscard]] Size without_constant() const { return is_fixed() ? 0 : Size(varying_, 0); }
  // A number that every value is a multiple of.
  [[nodiscard]] i64 divisor() const { return is_fixed() ? typical_ : common_divisor(); }
  // The symbol that it is, or null.
  [[nodiscard]] const Symbol* symbol() const;

  friend bool operator==(Size a, Size b) { return a.typical_ == b.typical_ && a.varying_ == b.varying_; }
  friend Size operator+(Size a, Size b) {
    return a.is_fixed() && b.is_fixed() ? checked_add(a.typical_, b.typical_) : add(a, b);
  }
  friend Size operator*(Size a, Size b) {
    return a.is_fixed() && b.is_fixed() ? checked_multiply(a.typical_, b.typical_) : multiply(a, b);
  }
  friend Size operator-(Size a) { return a * -1; }
  friend Size operator-(Size a, Size b) { return a + -b; }
  Size& operator+=(Size other) { return *this = *this + other; }
  Size& operator-=(Size other) { return *this = *this - other; }
  Size& operator*=(Size other) { return *this = *this * other; }

 private:
  friend Size size_of_factor(Factor factor);
  friend Size floor_div(Size dividend, i64 divisor);

  Size(const Polynomial* varying, i64 constant)
      : typical_(checked_add(varying->facts.typical, constant)), varying_(varying) {}
  static Size normalized(std::vector<Product> products, i64 constant);
  static Size add(Size a, Size b);
  static Size multiply(Size a, Size b);
  [[nodiscard]] i64 common_divisor() const;

  i64 typical_;
  const Polynomial* varying_ = nullptr;
};

struct Factor {
  enum class Kind : std::uint8_t { Symbol, Quotient, Minimum, Maximum };
  Kind kind = Kind::Symbol;
  Size a = 0;
  Size b = 0;  // A quotient's is fixed and positive, and the quotient is rounded down.
  Symbol symbol = {};
  Facts facts = {};
};

// The factor as it is, with its facts worked out. The functions below simplify first.
Size size_of_factor(Factor factor);

// For a positive divisor. These round down, up, and up to a multiple.
Size floor_div(Size dividend, i64 divisor);
inline Size ceil_div(Size dividend, i64 divisor) {
  return dividend.is_fixed() ? ceil_div(dividend.fixed(), divisor)
                             : floor_div(dividend + (divisor - 1), divisor);
}
inline Size round_up(Size value, i64 multiple) { return ceil_div(value, multiple) * multiple; }
inline Size modulo(Size dividend, i64 divisor) { return dividend - (floor_div(dividend, divisor) * divisor); }

// If the divisor is one product, and each of the dividend's has it as a part.
std::optional<Size> exact_quotient(Size dividend, Size divisor);

// Whether a <= b is sure to hold at every run. False may mean that no proof was found.
bool prove_at_most(Size a, Size b);
inline bool is_at_most(Size a, Size b) {
  return a.is_fixed() && b.is_fixed() ? a.typical() <= b.typical() : prove_at_most(a, b);
}
Size minimum(Size a, Size b);
Size maximum(Size a, Size b);

// Puts what `replacement` gives in the place of each symbol in `symbols`.
Size substitute(Size size, SymbolSet symbols, const std::function<Size(const Symbol&)>& replacement);
// `values` has one for each symbol's number.
i64 evaluate(Size size, std::span<const i64> values);

// As `.kir` writes one. A tile's extent, which has no name, is "≤96", or "~96" if it has no bound.
std::string size_text(Size size);

}  // namespace kirsch::core

template <>
struct fmt::formatter<kirsch::core::Size> {
  static constexpr auto parse(format_parse_context& context) { return context.begin(); }
  static auto format(kirsch::core::Size size, format_context& context) {
    return fmt::format_to(context.out(), "{}", kirsch::core::size_text(size));
  }
};
