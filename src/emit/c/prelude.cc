#include "emit/c/prelude.h"

#include <algorithm>
#include <array>
#include <bit>

namespace kirsch::core::c {
namespace {

constexpr std::string_view common_opening = R"(#include <math.h>
#include <stdint.h>
#include <string.h>

/* A multiply and an add are fused only where the code says so. Scheduling before register allocation would
   move loads up, and push accumulators out of their registers. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("fp-contract=off", "no-schedule-insns")
#else
#pragma STDC FP_CONTRACT OFF
#endif

#ifdef __GNUC__
#define KIRSCH_UNROLL _Pragma("GCC unroll 16")
#else
#define KIRSCH_UNROLL
#endif
#define KIRSCH_AT(address) ((void *)(uintptr_t)(address))
)";

constexpr std::string_view plain_macros = R"(#define KIRSCH_INLINE static inline
#define KIRSCH_RARE static
#define KIRSCH_FUNCTION static
)";

constexpr std::string_view gnu_macros =
    R"(#define KIRSCH_INLINE static inline __attribute__((always_inline, unused{0}))
#define KIRSCH_RARE static __attribute__((noinline, cold{0}))
#define KIRSCH_FUNCTION static __attribute__((noinline{0}))
#ifdef __clang__
#define KIRSCH_SHUFFLE(indices, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
/* Keeps the arithmetic for x above a branch. Below it, all its operands would need registers at once. */
#define KIRSCH_FINISH(x) __asm__ volatile("" : : "{2}"(x))
#else
#define KIRSCH_SHUFFLE(indices, a, b, ...) __builtin_shuffle(a, b, (indices){{__VA_ARGS__}})
#define KIRSCH_FINISH(x) (void)0
#endif

#include <{1}>
)";

// gcc 12 has the intrinsic only from Armv8.2 on. Naming that would take a later architecture's features away,
// so it is not named if the command line has enough. QRDMX tells that from plain Armv8.
constexpr std::string_view dot_product_target =
    R"(#if defined(__ARM_FEATURE_DOTPROD) && defined(__ARM_FEATURE_QRDMX)
#define KIRSCH_TARGET
#elif defined(__clang__)
#define KIRSCH_TARGET target("dotprod")
#else
#define KIRSCH_TARGET target("arch=armv8.2-a+dotprod")
#endif
)";

struct FeatureNames {
  std::string_view in_kirsch;
  std::string_view in_compilers;
  std::string_view title;
};

constexpr auto feature_names = std::to_array<FeatureNames>({{"avx_vnni", "avxvnni", "AVX-VNNI"},
                                                            {"avx512_vnni", "avx512vnni", "AVX-512 VNNI"},
                                                            {"asimddp", "dotprod", "DotProd"}});

const FeatureNames& names_of_feature(std::string_view feature) {
  const auto* found = std::ranges::find(feature_names, feature, &FeatureNames::in_kirsch);
  KIRSCH_CHECK(found != feature_names.end());
  return *found;
}

// The integer type that is as wide as the lanes, of the same kind as `narrowest`: I8 or U8.
DType filling_type(Shape shape, DType narrowest) {
  return static_cast<DType>(static_cast<int>(narrowest) +
                            std::countr_zero(static_cast<unsigned>(shape.lane_bytes)));
}

// The type whose arithmetic the lanes have.
DType lane_type_of(Shape shape) {
  if (shape.type != DType::Bool && !shape.is_extended()) return shape.type;
  return is_float(shape.type) ? DType::F32 : filling_type(shape, DType::I8);
}

std::string indented(std::string_view lines) {
  std::string out = "  ";
  for (const char c : lines) c == '\n' ? out += "\n  " : out += c;
  return out;
}

}  // namespace

std::string_view memory_type(DType type) {
  constexpr std::array names = {"uint8_t",  "int8_t",   "int16_t",  "int32_t",  "int64_t",
                                "uint8_t",  "uint16_t", "uint32_t", "uint64_t", "uint16_t",
                                "uint16_t", "float",    "double"};
  return names.at(static_cast<std::size_t>(type));
}

std::string Prelude::type(Shape shape) {
  const bool has_width = shape.type == DType::Bool && has_bool_widths();
  std::string name = fmt::format("{}{}x{}", name_of(shape.type),
                                 has_width ? std::to_string(8 * shape.lane_bytes) : "", shape.lanes);
  if (!names_.insert(name).second) return name;
  const std::string_view lane = memory_type(lane_type_of(shape));
  if (is_bit_mask(shape)) {
    types_ += fmt::format("typedef __mmask{} {};\n", std::max(shape.lanes, 8), name);
  } else if (is_plain()) {
    types_ += fmt::format("typedef struct {{ {} lane[{}]; }} {};\n", lane, shape.lanes, name);
  } else {
    types_ += fmt::format("typedef {} {} __attribute__((vector_size({})));\n", lane, name, shape.bytes());
  }
  return name;
}

std::string Prelude::substitute(char letter, Shape shape) {
  const bool is_wide = shape.lane_bytes == 8;
  const int bits = 8 * shape.lane_bytes;
  const DType lane = lane_type_of(shape);
  const std::size_t family = is_float(lane) ? 0 : (is_signed_integer(lane) ? 1 : 2);
  // clang-format off
  switch (letter) {
    case 'T': return type(shape);
    case 'U': return type(shape.as(filling_type(shape, DType::U8)));
    case 'S': return type(shape.as(filling_type(shape, DType::I8)));
    case 'B': return type(shape.as(DType::Bool));
    case 'N': return std::to_string(shape.lanes);
    case 'W': return std::to_string(bits);
    case 'E': return std::string(memory_type(lane));
    case 'u': return fmt::format("uint{}_t", bits);
    case 'M': return std::string(memory_type(shape.type));
    case 'Z': return std::to_string(bytes_of(shape.type));
    case 'X': return shape.bytes() == 16 ? "_mm" : fmt::format("_mm{}", 8 * shape.bytes());
    case 'P': return is_wide ? "pd" : "ps";
    case 'F': return fmt::format("__m{}{}", 8 * shape.bytes(), is_wide ? "d" : "");
    case 'I': return fmt::format("__m{}i", 8 * shape.bytes());
    case 'J': return fmt::format("ep{}{}", is_signed_integer(lane) ? 'i' : 'u', bits);
    case 'Q': return fmt::format("{}{}", std::array{'f', 's', 'u'}[family], bits);
    case 'V': return fmt::format("{}{}x{}_t", std::array{"float", "int", "uint"}[family], bits, 128 / bits);
    default: KIRSCH_UNREACHABLE();
  }
  // clang-format on
}

std::string Prelude::expand(std::string_view text, Shape shape) {
  std::string out;
  for (std::size_t i = 0; i < text.size(); ++i)
    text[i] == '$' ? out += substitute(text[++i], shape) : out += text[i];
  return out;
}

std::string Prelude::function(std::string_view stem, Shape shape, const std::function<Definition()>& define) {
  std::string name = fmt::format("{}_{}", stem, type(shape));
  if (defines(name)) return name;
  const auto [result, parameters, body, is_rare] = define();
  const bool is_one_line = body.find('\n') == std::string::npos;
  return once(name, expand(fmt::format("{} {} {}({}) {{{}}}\n", is_rare ? "KIRSCH_RARE" : "KIRSCH_INLINE",
                                       result, name, parameters,
                                       is_one_line ? " " + body + " " : "\n" + indented(body) + "\n"),
                           shape));
}

std::string Prelude::once(const std::string& name, std::string_view text) {
  if (names_.insert(name).second) functions_ += text;
  return name;
}

std::string Prelude::lane(std::string_view variable, Shape shape, std::string_view index) const {
  if (is_bit_mask(shape)) return fmt::format("({} >> {} & 1)", variable, index);
  const std::string element = fmt::format("{}{}[{}]", variable, is_plain() ? ".lane" : "", index);
  return shape.type == DType::Bool ? fmt::format("({} & 1)", element) : element;
}

std::string Prelude::each_lane(Shape result, std::string_view expression) const {
  std::string assignment = fmt::format("r{}[i] = {}", is_plain() ? ".lane" : "", expression);
  if (result.type == DType::Bool) {
    assignment = is_bit_mask(result)
                     ? fmt::format("r |= ({}) ? ($B)1 << i : 0", expression)
                     : fmt::format("r{}[i] = ({}) ? -1 : 0", is_plain() ? ".lane" : "", expression);
  }
  return fmt::format("{} r = {{0}};\nKIRSCH_UNROLL for (int i = 0; i < $N; ++i) {};\nreturn r;",
                     result.type == DType::Bool ? "$B" : "$T", assignment);
}

void Prelude::require(std::string_view feature) {
  if (!feature.empty()) features_.insert(names_of_feature(feature).in_kirsch);
}

std::vector<std::string_view> Prelude::required_titles() const {
  std::vector<std::string_view> titles;
  for (const std::string_view feature : features_) titles.push_back(names_of_feature(feature).title);
  return titles;
}

std::string Prelude::text() const {
  std::string macros(plain_macros);
  if (isa_ == Isa::Neon) {
    macros = features_.empty() ? "" : dot_product_target;
    macros += fmt::format(gnu_macros, features_.empty() ? "" : ", KIRSCH_TARGET", "arm_neon.h", "w");
  }
  if (is_x86()) {
    std::string more = isa_ == Isa::Avx512 ? ",avx512f,avx512vl,avx512dq,avx512bw" : "";
    for (const std::string_view feature : features_)
      more += fmt::format(",{}", names_of_feature(feature).in_compilers);
    macros = fmt::format("#define KIRSCH_TARGET target(\"avx2,fma,f16c,bmi2{}\")\n", more) +
             fmt::format(gnu_macros, ", KIRSCH_TARGET", "immintrin.h", "v");
  }
  return fmt::format("{}{}\n{}\n{}", common_opening, macros, types_, functions_);
}

}  // namespace kirsch::core::c
