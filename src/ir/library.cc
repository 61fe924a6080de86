#include "ir/library.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace kirsch::core::ir {

const LibraryFunction* library_function(Op op) {
  static constexpr auto functions = std::to_array<LibraryFunction>({
      {Op::Hypot, "hypot", nullptr, ::hypot},
      {Op::Power, "pow", nullptr, ::pow},
      {Op::Fmod, "fmod", nullptr, ::fmod},
      {Op::Arctan2, "atan2", nullptr, ::atan2},
      {Op::Exp, "exp", ::exp},
      {Op::Expm1, "expm1", ::expm1},
      {Op::Log, "log", ::log},
      {Op::Log1p, "log1p", ::log1p},
      {Op::Log2, "log2", ::log2},
      {Op::Log10, "log10", ::log10},
      {Op::Erf, "erf", ::erf},
      {Op::Sin, "sin", ::sin},
      {Op::Cos, "cos", ::cos},
      {Op::Tan, "tan", ::tan},
      {Op::Arcsin, "asin", ::asin},
      {Op::Arccos, "acos", ::acos},
      {Op::Arctan, "atan", ::atan},
      {Op::Sinh, "sinh", ::sinh},
      {Op::Cosh, "cosh", ::cosh},
      {Op::Tanh, "tanh", ::tanh},
      {Op::Arcsinh, "asinh", ::asinh},
      {Op::Arccosh, "acosh", ::acosh},
      {Op::Arctanh, "atanh", ::atanh},
  });
  const auto* found = std::ranges::find(functions, op, &LibraryFunction::op);
  return found == functions.end() ? nullptr : found;
}

}  // namespace kirsch::core::ir
