#include "graph/dtype.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace kirsch::core {
namespace {

constexpr std::array<std::string_view, 15> dtype_names = {
    "bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "f32", "f64", "c64", "c128"};

// A 16-bit float format.
struct HalfFormat {
  int fraction_bits;
  int bias;
};

constexpr HalfFormat half_format_of(DType type) {
  return type == DType::F16 ? HalfFormat{10, 15} : HalfFormat{7, 127};
}

u64 encode_half(double value, HalfFormat format) {
  const u64 sign = std::signbit(value) ? 0x8000 : 0;
  const u64 infinity = u64{2U * format.bias + 1} << format.fraction_bits;
  if (std::isnan(value)) return sign | infinity | (u64{1} << (format.fraction_bits - 1));
  if (std::isinf(value)) return sign | infinity;
  const int exponent = value == 0 ? 1 - format.bias : std::max(std::ilogb(value), 1 - format.bias);
  // A fraction that rounds up to 2 carries into the exponent by itself.
  const auto units =
      static_cast<u64>(std::nearbyint(std::ldexp(std::abs(value), format.fraction_bits - exponent)));
  return sign |
         std::min(infinity, (static_cast<u64>(exponent + format.bias - 1) << format.fraction_bits) + units);
}

double decode_half(u64 bits, HalfFormat format) {
  const u64 one = u64{1} << format.fraction_bits;
  const u64 fraction = bits & (one - 1);
  const int field = static_cast<int>((bits & 0x7fff) >> format.fraction_bits);
  double magnitude = fraction == 0 ? HUGE_VAL : std::nan("");
  if (field <= 2 * format.bias) {
    magnitude = std::ldexp(static_cast<double>(field == 0 ? fraction : fraction + one),
                           std::max(field, 1) - format.bias - format.fraction_bits);
  }
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

}  // namespace

std::string_view name_of(DType type) { return dtype_names.at(static_cast<std::size_t>(type)); }

std::optional<DType> dtype_named(std::string_view name) {
  const auto* found = std::ranges::find(dtype_names, name);
  if (found == dtype_names.end()) return std::nullopt;
  return static_cast<DType>(found - dtype_names.begin());
}

u64 bits_of(double value, DType type) {
  if (type == DType::F64) return std::bit_cast<u64>(value);
  if (type == DType::F32) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  if (is_float(type)) return encode_half(value, half_format_of(type));
  if (type == DType::U64) return static_cast<u64>(value);
  return bits_of_integer(static_cast<i64>(value), type);
}

u64 bits_of_integer(i64 value, DType type) {
  if (is_float(type)) return bits_of(static_cast<double>(value), type);
  if (type == DType::Bool) return value != 0 ? 1 : 0;
  return static_cast<u64>(value) & (~u64{0} >> (64 - 8 * bytes_of(type)));
}

double to_double(u64 bits, DType type) {
  if (type == DType::F64) return std::bit_cast<double>(bits);
  if (type == DType::F32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  if (is_float(type)) return decode_half(bits, half_format_of(type));
  return type == DType::U64 ? static_cast<double>(bits) : static_cast<double>(to_integer(bits, type));
}

i64 to_integer(u64 bits, DType type) {
  const int unused = 64 - 8 * bytes_of(type);
  return is_signed_integer(type) ? static_cast<i64>(bits << unused) >> unused : static_cast<i64>(bits);
}

std::string print_scalar(u64 bits, DType type) {
  if (type == DType::Bool) return bits != 0 ? "true" : "false";
  if (type == DType::F64) return fmt::format("{}", to_double(bits, type));
  if (is_float(type)) return fmt::format("{}", static_cast<float>(to_double(bits, type)));
  return is_signed_integer(type) ? std::to_string(to_integer(bits, type)) : std::to_string(bits);
}

}  // namespace kirsch::core
