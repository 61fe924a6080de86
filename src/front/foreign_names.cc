#include "front/foreign_names.h"

#include <algorithm>
#include <array>

#include "front/source_text.h"

namespace kirsch::core {
namespace {

using Spelling = std::pair<std::string_view, std::string_view>;

// clang-format off
constexpr auto foreign_types = std::to_array<Spelling>({
    {"float16", "f16"}, {"half", "f16"}, {"fp16", "f16"}, {"bfloat16", "bf16"},
    {"float32", "f32"}, {"float", "f32"}, {"fp32", "f32"}, {"single", "f32"},
    {"float64", "f64"}, {"double", "f64"}, {"fp64", "f64"},
    {"int8", "i8"}, {"int16", "i16"}, {"int32", "i32"}, {"int64", "i64"}, {"int", "i64"}, {"long", "i64"},
    {"uint8", "u8"}, {"uint16", "u16"}, {"uint32", "u32"}, {"uint64", "u64"},
    {"complex64", "c64"}, {"cfloat", "c64"}, {"csingle", "c64"},
    {"complex128", "c128"}, {"cdouble", "c128"}, {"complex", "c128"},
});

constexpr auto foreign_functions = std::to_array<Spelling>({
    {"cot", "1 / tan(x)"}, {"coth", "1 / tanh(x)"}, {"sinc", "where(x == 0, 1, sin(x) / x), for x in radians"},
    {"exp10", "10 ** x"}, {"expit", "sigmoid(x)"}, {"logit", "log(x / (1 - x))"}, {"ln", "log(x)"},
    {"power", "x ** y"}, {"square", "x * x"},
    {"fabs", "abs(x)"}, {"absolute", "abs(x)"}, {"rint", "round(x)"}, {"clamp", "clip(x, low, high)"},
    {"fmax", "maximum(x, y), which propagates NaN"}, {"fmin", "minimum(x, y), which propagates NaN"},
    {"mod", "x % y"}, {"remainder", "x % y"}, {"fma", "x * y + z"},
    {"silu", "x * sigmoid(x)"}, {"elu", "where(x > 0, x, expm1(x))"}, {"relu6", "clip(x, 0, 6)"},
    {"cumsum", "a .kir range, sum[j <= i](x[j])"}, {"cumprod", "a .kir range, prod[j <= i](x[j])"},
    {"conjugate", "conj(z)"}, {"creal", "real(z)"}, {"cimag", "imag(z)"}, {"cabs", "abs(z)"}, {"cexp", "exp(z)"},
    {"arg", "angle(z)"}, {"carg", "angle(z)"}, {"phase", "angle(z)"}, {"polar", "r * exp(1j * angle)"},
});
// clang-format on

// Each is a letter or two from another function, and has no short formula.
constexpr auto absent_functions =
    std::to_array<std::string_view>({"erfi", "erfcx", "erfinv", "expi", "logb", "frexp", "ldexp", "modf",
                                     "selu", "celu", "prelu", "isin", "isqrt", "sort"});

}  // namespace

std::optional<DType> type_meant_by(std::string_view name) {
  const auto* found = std::ranges::find(foreign_types, name, &Spelling::first);
  return found == foreign_types.end() ? std::nullopt : dtype_named(found->second);
}

std::string fix_for_function(std::string_view name, Dialect dialect) {
  if (const std::optional<DType> type = type_meant_by(name)) {
    return dialect == Dialect::Kir ? fmt::format("; write {}(x)", name_of(*type))
                                   : "; convert the array beforehand";
  }
  const auto* found = std::ranges::find(foreign_functions, name, &Spelling::first);
  if (found != foreign_functions.end()) return fmt::format("; write {}", found->second);
  if (std::ranges::find(absent_functions, name) != absent_functions.end()) return "";
  return suggest(name, function_names(dialect));
}

}  // namespace kirsch::core
