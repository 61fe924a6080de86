#include "emit/c/words.h"

#include "ir/fields.h"
#include "target/dots.h"

namespace kirsch::core::c {
namespace {

std::string dot_intrinsic(Dot kind, Isa isa) {
  const std::string_view form = isa == Isa::Avx2 ? "_avx" : "";
  // clang-format off
  switch (kind) {
    case Dot::Vpmaddwd: return "$X_madd_epi16(($I)a, ($I)b)";
    case Dot::Vpmaddubsw: return "$X_maddubs_epi16(($I)a, ($I)b)";
    case Dot::Vpdpwssd: return fmt::format("$X_dpwssd{}_epi32(($I)c, ($I)a, ($I)b)", form);
    case Dot::Vpdpbusd: return fmt::format("$X_dpbusd{}_epi32(($I)c, ($I)a, ($I)b)", form);
    case Dot::Sdot: return "vdotq_s32(c, (int8x16_t)a, (int8x16_t)b)";
  }
  // clang-format on
  KIRSCH_UNREACHABLE();
}

// The name of a C function of one lane's words.
std::string dot_of_words(Prelude& prelude, const DotInfo& info) {
  const auto half = [&](int first) {
    std::string sum;
    for (int n = first; n < first + (info.group() / 2); ++n) {
      sum += fmt::format("{0}({1})(a >> {3}) * ({2})(b >> {3})", n == first ? "" : " + ",
                         memory_type(info.left), memory_type(info.right), 8 * bytes_of(info.left) * n);
    }
    return sum;
  };
  const std::string_view result =
      info.sum == DType::I32
          ? "return (uint32_t)low + (uint32_t)high;"
          : "low = low < INT16_MIN ? INT16_MIN : low > INT16_MAX ? INT16_MAX : low;\n"
            "  high = high < INT16_MIN ? INT16_MIN : high > INT16_MAX ? INT16_MAX : high;\n"
            "  return (uint16_t)low | (uint32_t)high << 16;";
  const std::string name = fmt::format("{}_of_words", info.name);
  return prelude.once(
      name, fmt::format("KIRSCH_INLINE uint32_t {}(uint32_t a, uint32_t b) {{\n  int32_t low = {};\n"
                        "  int32_t high = {};\n  {}\n}}\n",
                        name, half(0), half(info.group() / 2), result));
}

// (address): the widening of the pairs that `fill` puts in the variable `packed`.
std::string widening_load(Prelude& prelude, std::string_view stem, Shape pairs, std::string_view fill) {
  return prelude.function(stem, pairs, [&]() -> Prelude::Definition {
    const bool is_signed = is_signed_integer(pairs.type);
    const std::string_view type =
        !prelude.is_x86() ? "int16x4_t" : (pairs.lanes == 16 ? "__m256i" : "__m128i");
    const std::string wide = prelude.is_x86()
                                 ? fmt::format("$X_cvtep{}8_epi16(packed)", is_signed ? 'i' : 'u')
                                 : (is_signed ? "vmovl_s8((int8x8_t)packed)" : "vmovl_u8((uint8x8_t)packed)");
    return {"$S", "uint64_t at", fmt::format("{} packed = {{0}};\n{}\nreturn ($S){};", type, fill, wide)};
  });
}

}  // namespace

std::string dot(Prelude& prelude, Dot kind, Shape words) {
  const DotInfo& info = info_of(kind);
  return prelude.function(info.name, words, [&]() -> Prelude::Definition {
    const std::string parameters = info.has_addend ? "$T a, $T b, $T c" : "$T a, $T b";
    for (const DotInstruction& instruction : dot_instructions()) {
      if (instruction.dot != kind || instruction.isa != prelude.isa()) continue;
      prelude.require(instruction.feature);
      return {"$T", parameters, fmt::format("return ($T){};", dot_intrinsic(kind, prelude.isa()))};
    }
    const std::string lane =
        fmt::format("($E)({}(($u){}, ($u){}){})", dot_of_words(prelude, info), prelude.lane("a", words),
                    prelude.lane("b", words), info.has_addend ? " + ($u)" + prelude.lane("c", words) : "");
    return {"$T", parameters, prelude.each_lane(words, lane)};
  });
}

std::string widening(Prelude& prelude, Shape pairs) {
  return prelude.function(name_of(Op::WidenBytes), pairs, [&]() -> Prelude::Definition {
    // A byte's sign, times this, is the upper byte of its half.
    const std::string_view signs = is_signed_integer(pairs.type) ? " | (spread & 0x800080) * 0x1fe" : "";
    if (!prelude.is_plain())
      return {
          "$S", "$T a",
          fmt::format("$U spread = (($U)a & 0xff) | (($U)a & 0xff00) << 8;\nreturn ($S)(spread{});", signs)};
    return {"$S", "$T a",
            fmt::format("$S r;\nfor (int i = 0; i < $N; ++i) {{\n  $u spread = (($u){0} & 0xff) | (($u){0} & "
                        "0xff00) << 8;\n"
                        "  r.lane[i] = ($E)(spread{1});\n}}\nreturn r;",
                        prelude.lane("a", pairs), signs)};
  });
}

std::string load_widened(Prelude& prelude, const Access& access) {
  if (prelude.is_plain() || access.stride_bytes != 2 || !ir::is_whole(access.lanes, access.shape.lanes))
    return fmt::format("{}({})", widening(prelude, access.shape), load(prelude, access));
  return fmt::format(
      "{}({})",
      widening_load(prelude, "load_widened", access.shape, "memcpy(&packed, KIRSCH_AT(at), $N * 2);"),
      access.address);
}

std::string broadcast_widened(Prelude& prelude, const Access& access) {
  if (prelude.is_plain())
    return fmt::format("{}({})", widening(prelude, access.shape), broadcast(prelude, access));
  const std::string_view copies =
      !prelude.is_x86() ? "vdup_n_s16" : (access.shape.lanes == 16 ? "_mm256_set1_epi16" : "_mm_set1_epi16");
  const std::string fill =
      fmt::format("int16_t pair;\nmemcpy(&pair, KIRSCH_AT(at), 2);\npacked = {}(pair);", copies);
  return fmt::format("{}({})", widening_load(prelude, "broadcast_widened", access.shape, fill),
                     access.address);
}

}  // namespace kirsch::core::c
