#include "emit/c/packing.h"

#include "emit/c/conversions.h"

namespace kirsch::core::c {
namespace {

// The integers that a bool of this shape is converted from and to.
Shape integers_for(Shape shape) { return shape.as(shape.has_narrow_lanes() ? DType::U8 : DType::I32); }

std::string widened_x86(Shape shape) {
  if (shape.type == DType::F16) return "$X_cvtph_ps(packed)";
  return fmt::format("$X_cvtep{}{}_epi$W(packed)", is_signed_integer(shape.type) ? 'i' : 'u',
                     8 * bytes_of(shape.type));
}

std::string widened_neon(Shape shape) {
  if (shape.type == DType::F16) return "vcvt_f32_f16((float16x4_t)packed)";
  const bool is_signed = is_signed_integer(shape.type);
  if (bytes_of(shape.type) == 2) return is_signed ? "vmovl_s16((int16x4_t)packed)" : "vmovl_u16(packed)";
  const std::string_view halves = is_signed ? "vmovl_s8((int8x8_t)packed)" : "vmovl_u8(packed)";
  if (shape.has_narrow_lanes()) return std::string(halves);
  return fmt::format("vmovl_{0}16(vget_low_{0}16({1}))", is_signed ? 's' : 'u', halves);
}

}  // namespace

PackedForm packed_form(const Prelude& prelude, Shape shape) {
  if (!shape.is_extended()) return {prelude.is_x86() ? "$I" : "$U", "$X"};
  if (!prelude.is_x86()) return {bytes_of(shape.type) == 1 ? "uint8x8_t" : "uint16x4_t", ""};
  return shape.lanes * bytes_of(shape.type) == 32 ? PackedForm{"__m256i", "_mm256"}
                                                  : PackedForm{"__m128i", "_mm"};
}

std::string unpacked(Prelude& prelude, Shape shape) {
  const std::string wide =
      !shape.is_extended() ? "packed" : (prelude.is_x86() ? widened_x86(shape) : widened_neon(shape));
  if (shape.type == DType::Bool) {
    const Shape integers = integers_for(shape);
    return fmt::format("{}(({}){})", conversion(prelude, integers, shape), prelude.type(integers), wide);
  }
  return shape.type == DType::BF16 ? fmt::format("($T)(($U){} << 16)", wide) : "($T)" + wide;
}

std::string packing(Prelude& prelude, Shape shape) {
  const auto [type, prefix] = packed_form(prelude, shape);
  const std::string declaration = type + " packed = ";
  if (shape.type == DType::F16) {
    return declaration + (prelude.is_x86() ? "$X_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT);\n"
                                           : "(uint16x4_t)vcvt_f16_f32(value);\n");
  }
  if (prelude.is_bit_mask(shape)) return declaration + prefix + "_maskz_set1_epi8(value, 1);\n";
  const bool is_bytes = bytes_of(shape.type) == 1;
  std::string wide = shape.type == DType::BF16 ? "(($U)value >> 16)" : "value";
  if (shape.type == DType::Bool) wide = conversion(prelude, shape, integers_for(shape)) + "(value)";
  if (!shape.is_extended()) return fmt::format("{}({}){};\n", declaration, type, wide);
  if (prelude.isa() == Isa::Avx512)
    return fmt::format("{}$X_cvtepi$W_epi{}(($I){});\n", declaration, is_bytes ? 8 : 16, wide);
  if (prelude.isa() == Isa::Neon) {
    if (shape.has_narrow_lanes()) return fmt::format("{}vmovn_u16((uint16x8_t){});\n", declaration, wide);
    return fmt::format("uint16x4_t words = vmovn_u32((uint32x4_t){});\n{}{};\n", wide, declaration,
                       is_bytes ? "vmovn_u16(vcombine_u16(words, words))" : "words");
  }
  const std::string_view pack = is_signed_integer(shape.type) ? "_mm_packs" : "_mm_packus";
  const std::string_view halves =
      shape.bytes() == 32 ? "_mm256_castsi256_si128(wide), _mm256_extracti128_si256(wide, 1)" : "wide, wide";
  return fmt::format(
      "$I wide = ($I){};\n{}{}_epi$W({});\n{}", wide, declaration, pack, halves,
      is_bytes && !shape.has_narrow_lanes() ? fmt::format("packed = {}_epi16(packed, packed);\n", pack) : "");
}

std::string whole_load(Prelude& prelude, Shape shape) {
  return prelude.function("load", shape, [&]() -> Prelude::Definition {
    if (bytes_of(shape.type) >= 4)
      return {"$T", "uint64_t at", "$T r = {0}; memcpy(&r, KIRSCH_AT(at), $N * $Z); return r;"};
    return {"$T", "uint64_t at",
            fmt::format("{} packed = {{0}};\nmemcpy(&packed, KIRSCH_AT(at), $N * $Z);\nreturn {};",
                        packed_form(prelude, shape).type, unpacked(prelude, shape))};
  });
}

std::string whole_store(Prelude& prelude, Shape shape) {
  return prelude.function("store", shape, [&]() -> Prelude::Definition {
    const bool is_packed = bytes_of(shape.type) < 4;
    return {"void", "uint64_t at, $T value",
            fmt::format("{}memcpy(KIRSCH_AT(at), &{}, $N * $Z);", is_packed ? packing(prelude, shape) : "",
                        is_packed ? "packed" : "value")};
  });
}

}  // namespace kirsch::core::c
