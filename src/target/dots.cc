#include "target/dots.h"

#include <algorithm>

namespace kirsch::core {

std::span<const DotInstruction> dot_instructions() {
  static constexpr auto table = std::to_array<DotInstruction>({
      {Dot::Vpmaddwd, Isa::Avx2, "", 2},
      {Dot::Vpmaddubsw, Isa::Avx2, "", 3},
      {Dot::Vpdpwssd, Isa::Avx2, "avx_vnni", 1},
      {Dot::Vpdpbusd, Isa::Avx2, "avx_vnni", 1},
      {Dot::Vpmaddwd, Isa::Avx512, "", 2},
      {Dot::Vpmaddubsw, Isa::Avx512, "", 3},
      {Dot::Vpdpwssd, Isa::Avx512, "avx512_vnni", 1},
      {Dot::Vpdpbusd, Isa::Avx512, "avx512_vnni", 1},
      {Dot::Sdot, Isa::Neon, "asimddp", 1},
  });
  return table;
}

std::vector<DotInstruction> dots_of(Isa isa, std::span<const std::string> features) {
  std::vector<DotInstruction> found;
  std::ranges::copy_if(dot_instructions(), std::back_inserter(found), [&](const DotInstruction& each) {
    return each.isa == isa && (each.feature.empty() || std::ranges::count(features, each.feature) != 0);
  });
  return found;
}

}  // namespace kirsch::core
