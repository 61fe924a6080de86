#pragma once

#include "front/kir.h"
#include "schedule/search.h"

namespace kirsch::core {

// A `.kir` program after some steps.
inline Schedule scheduled(const std::string& source, std::string_view chain,
                          const Target& target = typical_target(Isa::Avx512), int threads = 1) {
  return apply_steps(unscheduled(KirProgram(source).elaborate(), target, threads), parse_chain(chain));
}

inline std::string matmul_source(i64 m, i64 k, i64 n) {
  return fmt::format(
      "input a: f32[{0}, {1}]\ninput b: f32[{1}, {2}]\noutput y[m, n] = sum[k](a[m, k] * b[k, n])", m, k, n);
}

// The steps of a matmul's register tile, with options for its first move and for its split.
inline std::string register_tile_chain(std::string_view move_options = "",
                                       std::string_view split_options = "") {
  return fmt::format(R"(move_output(0, lanes="n"{}).split(1{}).move_right(0).tile(m=1).move_left(0).leaf())",
                     move_options, split_options);
}

}  // namespace kirsch::core
