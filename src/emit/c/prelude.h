#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "graph/dtype.h"
#include "target/isa.h"

namespace kirsch::core::c {

// The type of a vector in C. Its lanes are as wide as a register's: an integer that is shorter is extended to
// a signed one, and an f16 or a bf16 is a float. It is a GNU vector of at least 16 bytes, or a structure in
// plain C. A bool is a bit mask on AVX-512, and elsewhere 0 or -1 in lanes as wide as those that it was
// computed from.
struct Shape {
  DType type = DType::F32;
  int lanes = 0;
  int lane_bytes = 4;

  [[nodiscard]] Shape as(DType other) const {
    return {other, lanes, other == DType::Bool || has_narrow_lanes() ? lane_bytes : lane_bytes_of(other)};
  }
  [[nodiscard]] int bytes() const { return lanes * lane_bytes < 16 ? 16 : lanes * lane_bytes; }
  [[nodiscard]] bool has_narrow_lanes() const { return lane_bytes < 4; }
  [[nodiscard]] bool is_extended() const { return bytes_of(type) < lane_bytes; }
  [[nodiscard]] bool is_padded() const { return lanes * lane_bytes < 16; }
};

// As memory holds an element: "uint16_t" for f16.
std::string_view memory_type(DType type);

// The types and the small functions that a source file uses, each once and after those that it uses itself.
//
// Their text is written as templates, in which these stand for parts of the function's Shape (here f32x16):
//   $T f32x16      $U u32x16     $S i32x16     $B its bool     $N 16 lanes     $W 32 bits in a lane
//   $E float, a lane     $u uint32_t, as wide     $M float, in memory     $Z 4, its size
//   On x86:  $X _mm512    $P ps    $F __m512    $I __m512i    $J epi32 or epu32, as the lanes are signed
//   On NEON: $Q f32       $V float32x4_t
class Prelude {
 public:
  explicit Prelude(Isa isa) : isa_(isa) {}

  [[nodiscard]] Isa isa() const { return isa_; }
  [[nodiscard]] bool is_plain() const { return isa_ == Isa::Generic; }
  [[nodiscard]] bool is_x86() const { return isa_ == Isa::Avx2 || isa_ == Isa::Avx512; }
  [[nodiscard]] bool is_bit_mask(Shape shape) const {
    return isa_ == Isa::Avx512 && shape.type == DType::Bool;
  }
  // Whether bools of different widths are different types.
  [[nodiscard]] bool has_bool_widths() const { return isa_ == Isa::Avx2 || isa_ == Isa::Neon; }

  std::string type(Shape shape);
  std::string expand(std::string_view text, Shape shape);

  struct Definition {
    std::string result;
    std::string parameters;
    std::string body;  // Lines, not indented.
    bool is_rare = false;
  };
  // The name of a function, which is `stem` and the type. `define` is called the first time; it gives
  // templates.
  std::string function(std::string_view stem, Shape shape, const std::function<Definition()>& define);
  // Adds `text` the first time, and returns `name`.
  std::string once(const std::string& name, std::string_view text);
  [[nodiscard]] bool defines(const std::string& name) const { return names_.contains(name); }

  // Lane `index` of a variable: 0 or 1, for a bool.
  [[nodiscard]] std::string lane(std::string_view variable, Shape shape, std::string_view index = "i") const;
  // A body that returns the vector whose lane i is `expression`.
  [[nodiscard]] std::string each_lane(Shape result, std::string_view expression) const;

  // Lets the functions use a feature, as target/dots.h names it.
  void require(std::string_view feature);
  // Those so far, as their makers name them.
  [[nodiscard]] std::vector<std::string_view> required_titles() const;

  // With the includes, pragmas and macros.
  [[nodiscard]] std::string text() const;

 private:
  std::string substitute(char letter, Shape shape);

  Isa isa_;
  std::set<std::string> names_;
  std::set<std::string_view> features_;
  std::string types_;
  std::string functions_;
};

}  // namespace kirsch::core::c
