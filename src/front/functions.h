#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "graph/numbers.h"

namespace kirsch::core {

// The two expression languages. They differ in a few names, and in the types of sums and of literals.
enum class Dialect : std::uint8_t { Kir, NumPy };

// How a function types its result, and what it is made from.
enum class Typing : std::uint8_t {
  Arithmetic,  // The arguments' common type.
  Divide,      // Integers give f64.
  Floating,    // Integers give the smallest float that holds them.
  Rounding,    // Integers stay as they are.
  Bitwise,
  Compare,
  CompareSwapped,
  IsNan,
  IsInf,
  IsFinite,
  SignBit,
  NextAfter,
  Where,
  Clip,
  Identity,
  Ones,
  RealPart,
  ImaginaryPart,
  Conjugate,
  Angle,
  FromParts,
};

// A named function or an operator.
struct Function {
  std::string_view name;
  int arity = 1;
  Typing rule = Typing::Arithmetic;
  Op op = Op::Constant;  // For the rules that several functions share.
  int precedence = 0;    // For an operator: higher binds tighter.
  std::optional<Dialect> only_in = std::nullopt;
};

constexpr int comparison_precedence = 1;
constexpr int power_precedence = 9;

// These return null for an unknown name.
const Function* find_function(std::string_view name, Dialect dialect);
const Function* find_operator(std::string_view symbol, int arity);
std::vector<std::string_view> function_names(Dialect dialect);

enum class Reducer : std::uint8_t { Sum, Prod, Max, Min, Argmax, Argmin, Mean };

std::optional<Reducer> reducer_named(std::string_view name);
std::string_view name_of(Reducer reducer);

}  // namespace kirsch::core
