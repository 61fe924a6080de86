#pragma once

#include <array>
#include <string_view>

#include "graph/dtype.h"

namespace kirsch::core {

// What an Op::Dot computes. Each is one instruction of some processors; target/dots.h says which.
enum class Dot : std::uint8_t { Vpmaddwd, Vpmaddubsw, Vpdpwssd, Vpdpbusd, Sdot };

// A word is 32 bits that hold a group of narrow integers, the first lowest. A dot multiplies two words
// element by element, and adds the products up.
struct DotInfo {
  std::string_view name;
  DType left;
  DType right;
  // I32: the whole group has one sum, which wraps. I16: each half of it has one, which saturates.
  DType sum;
  bool has_addend;  // It adds a third argument too.

  [[nodiscard]] constexpr int group() const { return 4 / bytes_of(left); }
};

constexpr auto dot_table = std::to_array<DotInfo>({
    {"vpmaddwd", DType::I16, DType::I16, DType::I32, false},
    {"vpmaddubsw", DType::U8, DType::I8, DType::I16, false},
    {"vpdpwssd", DType::I16, DType::I16, DType::I32, true},
    {"vpdpbusd", DType::U8, DType::I8, DType::I32, true},
    {"sdot", DType::I8, DType::I8, DType::I32, true},
});

constexpr const DotInfo& info_of(Dot dot) { return dot_table.at(static_cast<std::size_t>(dot)); }

}  // namespace kirsch::core
