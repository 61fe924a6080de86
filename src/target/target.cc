#include "target/target.h"

#include <algorithm>
#include <array>

namespace kirsch::core {
namespace {

constexpr std::array<std::string_view, 4> isa_names = {"generic", "neon", "avx2", "avx512"};
constexpr i64 kib = 1024;

}  // namespace

std::string_view name_of(Isa isa) { return isa_names.at(static_cast<std::size_t>(isa)); }

std::optional<Isa> isa_named(std::string_view name) {
  const auto* found = std::ranges::find(isa_names, name);
  if (found == isa_names.end()) return std::nullopt;
  return static_cast<Isa>(found - isa_names.begin());
}

int level_holding(const Target& target, double bytes) {
  if (target.is_toy()) return target.last_level();
  for (int level = l1_level; level < memory_level; ++level) {
    const double share = level == l3_level ? 0.25 : 0.8;  // Other cores use the third level too.
    if (bytes <= share * static_cast<double>(target.levels[level].capacity)) return level;
  }
  return memory_level;
}

Target toy_target() {
  return {.name = "toy",
          .model = Model::Toy,
          .levels = {{.name = "reg", .capacity = 128}, {.name = "mem", .line_cost = 10}},
          .line = 4};
}

// Line and run costs were fitted on an Ice Lake server core. Port counts and latencies are those that
// Intel and AMD cores since Skylake and Zen 2, and Arm's Neoverse N1, have in common.
Target typical_target(Isa isa) {
  Target target{.name = std::string(name_of(isa)), .isa = isa};
  target.levels = {
      {.name = "reg", .capacity = i64{vector_registers_of(isa)} * vector_bytes_of(isa)},
      {.name = "l1", .capacity = 32 * kib, .ways = 8},
      {.name = "l2", .capacity = 1024 * kib, .ways = 16, .line_cost = 2, .run_cycles = 2},
      {.name = "l3", .capacity = 16384 * kib, .ways = 12, .line_cost = 11, .run_cycles = 9},
      {.name = "mem", .line_cost = 14, .run_cycles = 40},
  };
  if (isa != Isa::Avx512) target.core.divide_cycles = 5;
  return target;
}

}  // namespace kirsch::core
