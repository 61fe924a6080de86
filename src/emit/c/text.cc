#include "emit/c/text.h"

#include <algorithm>
#include <limits>

namespace kirsch::core::c {
namespace {

constexpr std::string_view taken_names =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept const"
    " const_cast consteval constexpr constinit continue decltype default delete do double dynamic_cast else "
    "enum"
    " explicit export extern false float for friend goto if inline int long main mutable namespace new "
    "noexcept"
    " not not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires "
    "restrict"
    " return short signed sizeof static static_assert static_cast struct switch template this thread_local "
    "throw"
    " true try typedef typeid typename typeof union unsigned using virtual void volatile while xor xor_eq "
    "linux"
    " unix NULL NAN INFINITY offsetof abort abs alloca atoi calloc div exit ffs free getenv index labs malloc"
    " memcmp memcpy memmove memset printf puts qsort rand random realloc rindex select srand strcat strcmp "
    "strcpy"
    " strlen system time read write open close ";

// Each also has a form that ends in f, and one in l.
constexpr std::string_view math_names =
    " acos acosh asin asinh atan atan2 atanh cbrt ceil conj copysign cos cosh drem erf erfc exp exp10 exp2 "
    "expm1"
    " fabs fdim finite floor fma fmax fmin fmod fpclassify frexp gamma hypot ilogb isfinite isinf isnan "
    "isnormal"
    " j0 j1 jn ldexp lgamma llrint llround log log10 log1p log2 logb lrint lround modf nan nearbyint "
    "nextafter pow"
    " remainder remquo rint round scalb scalbn signbit significand sin sincos sinh sqrt tan tanh tgamma "
    "trunc y0"
    " y1 yn ";

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_word_character(char c) { return is_letter(c) || (c >= '0' && c <= '9') || c == '_'; }

bool is_listed(std::string_view name, std::string_view list) {
  return list.find(fmt::format(" {} ", name)) != std::string_view::npos;
}

}  // namespace

std::string comment(std::string_view text) {
  std::string out = "/* ";
  for (std::size_t i = 0; i < text.size(); ++i) {
    // These code points include those that reorder or break a line.
    if (text.substr(i, 2) == "\xe2\x80" || text.substr(i, 2) == "\xe2\x81") {
      out += '?';
      i += 2;
      continue;
    }
    const char c = text[i];
    if ((c == '/' && (out.back() == '*' || out.back() == '?')) || (c == '*' && out.back() == '/')) out += ' ';
    out += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
  }
  return out + " */";
}

std::string identifier(std::string_view prefix, std::string_view name) {
  std::string out(prefix);
  for (const char c : name) {
    const char kept = is_word_character(c) ? c : '_';
    if (kept != '_' || !out.ends_with('_')) out += kept;
  }
  return out;
}

void check_function_name(std::string_view name) {
  if (name.empty() || !is_letter(name.front()) || !std::ranges::all_of(name, is_word_character)) {
    refuse("'{}' cannot name a C function: a name is a letter, and then letters, digits and underscores",
           name);
  }
  const bool has_type_suffix = name.ends_with('f') || name.ends_with('l');
  if (is_listed(name, taken_names) || is_listed(name, math_names) || name.ends_with("_t") ||
      (has_type_suffix && is_listed(name.substr(0, name.size() - 1), math_names))) {
    refuse("'{}' cannot name a C function, since C, C++ or the C library has taken it; try '{}_kernel'", name,
           name);
  }
}

std::string integer_literal(i64 number) {
  return number == std::numeric_limits<i64>::min() ? "INT64_MIN" : std::to_string(number);
}

std::string added(i64 number) {
  if (number == 0) return "";
  if (number == std::numeric_limits<i64>::min()) return " + INT64_MIN";
  return number > 0 ? fmt::format(" + {}", number) : fmt::format(" - {}", -number);
}

}  // namespace kirsch::core::c
