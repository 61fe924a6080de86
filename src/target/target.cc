#include "target/target.h"

#include <algorithm>
#include <array>
#include <span>

namespace kirsch::core {
namespace {

constexpr std::array<std::string_view, 4> isa_names = {"generic", "neon", "avx2", "avx512"};
constexpr std::array<std::string_view, 3> fit_names = {"icelake", "zen3", "zen5"};
constexpr i64 kib = 1024;

template <class Enum>
std::optional<Enum> find_named(std::span<const std::string_view> names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

}  // namespace

std::string_view name_of(Isa isa) { return isa_names.at(static_cast<std::size_t>(isa)); }

std::string_view name_of(Fit fit) { return fit_names.at(static_cast<std::size_t>(fit)); }
std::optional<Isa> isa_named(std::string_view name) { return find_named<Isa>(isa_names, name); }
std::optional<Fit> fit_named(std::string_view name) { return find_named<Fit>(fit_names, name); }

int level_holding(const Target& target, double bytes) {
  // Other cores use the third level too. A pipeline that names no level gets one from these, so they are
  // fixed, unlike the `l3_share` that prices it.
  constexpr double own_cache_room = 0.8;
  constexpr double shared_cache_room = 0.25;
  if (!target.abilities().has_caches) return target.last_level();
  for (int level = l1_level; level < memory_level; ++level) {
    const double share = level == l3_level ? shared_cache_room : own_cache_room;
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

// The default port counts and latencies are those that Intel and AMD cores since Skylake and Zen 2, and Arm's
// Neoverse N1, have in common. Tuned schedules are stored under the capacities, so those never change.
Target unfitted_target(Isa isa, Fit fit) {
  const bool is_zen = fit == Fit::Zen3;
  Target target{.name = std::string(name_of(isa)), .isa = isa, .fit = fit};
  target.levels = {
      {.name = "reg", .capacity = i64{vector_registers_of(isa)} * vector_bytes_of(isa)},
      {.name = "l1", .capacity = 32 * kib, .ways = 8},
      {.name = "l2",
       .capacity = (is_zen ? 512 : 1024) * kib,
       .ways = is_zen ? 8 : 16,
       .line_cost = 2,
       .run_cycles = 2},
      {.name = "l3",
       .capacity = (is_zen ? 32768 : 16384) * kib,
       .ways = is_zen ? 16 : 12,
       .line_cost = 6,
       .run_cycles = 10},
      {.name = "mem", .line_cost = 12, .run_cycles = 30},
  };
  if (isa != Isa::Avx512) target.core.divide_cycles = is_zen ? 3 : 5;
  if (fit != Fit::Zen5) return target;
  // As `kirsch target calibrate` finds them. A fork may take a third of the usual time, but not on every run.
  target.levels[l1_level] = {.name = "l1", .capacity = 48 * kib, .ways = 12};
  target.levels[l3_level].capacity = 32768 * kib;
  target.core.shuffles_per_cycle = 2;
  target.core.instructions_per_cycle = 5;
  target.core.divide_cycles = 2.5;
  target.core.prefetch_streams = 32;
  return target;
}

}  // namespace kirsch::core
