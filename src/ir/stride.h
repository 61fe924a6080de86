#pragma once

#include <bit>

#include "ir/lane_widths.h"

namespace kirsch::core {

constexpr int most_interleaved = 4;

// How a vector whose lanes lie a fixed distance apart is moved. The price and the emitters both read this.
enum class StrideKind : std::uint8_t {
  Unit,
  Reversed,     // One move and a shuffle.
  Alternate,    // Every other element of 4 or 8 bytes: a load is two moves and a shuffle.
  Interleaved,  // Any other second, third or fourth element, where a load is a few moves and shuffles.
  Other,        // Lane by lane.
};

constexpr StrideKind stride_kind(i64 stride_bytes, DType type, int lanes) {
  const i64 element_bytes = bytes_of(type);
  if (stride_bytes == element_bytes) return StrideKind::Unit;
  if (stride_bytes == -element_bytes && type != DType::Bool) return StrideKind::Reversed;
  const i64 ways = stride_bytes % element_bytes == 0 ? stride_bytes / element_bytes : 0;
  if (ways < 2 || ways > most_interleaved || lanes < 4) return StrideKind::Other;
  if (element_bytes >= 4 && ways == 2) return StrideKind::Alternate;
  return element_bytes < 4 || lanes >= 8 ? StrideKind::Interleaved : StrideKind::Other;
}

// What an access takes on x86-64, its constants being in registers. An instruction that works on a memory
// operand counts in both. For the other instruction sets it is that of AVX2 on 16 bytes.
struct MoveCounts {
  int accesses = 0;  // Loads or stores.
  int shuffles = 0;  // And the blends, shifts and bitwise operations that go with them.
  bool operator==(const MoveCounts&) const = default;
};

// For a Load of all lanes at a stride of `ways` elements: 2, 3 or 4.
constexpr MoveCounts interleaved_load_counts(int ways, DType type, int lanes, Isa isa) {
  const int bytes = bytes_of(type);
  if (stride_kind(i64{ways} * bytes, type, lanes) == StrideKind::Other)
    return {lanes, bytes < 4 ? lanes + 1 : lanes - 1};
  if (bytes >= 4) return {ways, isa == Isa::Avx512 || lanes * bytes == 16 ? ways - 1 : ways};
  // In each round, every 16 bytes of the register take what they need from 16 bytes of memory.
  const int lane_bytes = type == DType::F16 ? bytes : lane_bytes_in(type, lanes, isa);
  const int parts = std::max(1, lanes * lane_bytes / 16);
  const auto span_bytes = [&](int count) { return (((count - 1) * ways) + 1) * bytes; };
  const int rounds = (span_bytes(lanes / parts) + 15) / 16;
  const bool is_converted =
      type == DType::Bool || type == DType::F16 || (is_signed_integer(type) && bytes < lane_bytes);
  const int shuffles = (rounds * (parts + 1)) - 1 + (is_converted ? 1 : 0);
  return span_bytes(lanes) < 16 ? MoveCounts{2, shuffles + 1} : MoveCounts{rounds * parts, shuffles};
}

// For a StoreInterleaved of `ways` vectors.
constexpr MoveCounts interleaved_store_counts(int ways, DType type, int lanes, Isa isa) {
  const bool is_avx512 = isa == Isa::Avx512;
  const int lane_bytes = lane_bytes_in(type, lanes, isa);
  int bytes = bytes_of(type);
  int shuffles = type == DType::Bool || type == DType::BF16 ? ways : 0;
  // Unsigned neighbours are joined while a lane has room, and what is still extended is then packed.
  for (; !is_float(type) && !is_signed_integer(type) && bytes < lane_bytes && ways % 2 == 0;
       bytes *= 2, ways /= 2)
    shuffles += ways;
  if (bytes < lane_bytes)
    shuffles +=
        ways * (is_avx512 || type == DType::F16 ? 1 : (lanes * lane_bytes / 32) + (lane_bytes / bytes / 2));

  const int register_bytes = std::max(16, lanes * bytes);
  const int total_bytes = ways * lanes * bytes;
  const int registers = (total_bytes + register_bytes - 1) / register_bytes;
  const int stores =
      (total_bytes / register_bytes) + std::popcount(static_cast<unsigned>(total_bytes % register_bytes));
  const auto to_gather = [&](int piece_bytes) {
    return registers * (std::min(ways, register_bytes / piece_bytes) - 1);
  };
  if (ways == 1) return {stores, shuffles};
  if (is_avx512 && bytes >= 4) return {stores, shuffles + to_gather(bytes)};
  const int within_parts =
      ways == 2 ? registers : (ways == 3 ? 3 + (2 * registers) : std::max(2, registers) + registers);
  return {stores, shuffles + within_parts + to_gather(16)};
}

}  // namespace kirsch::core
