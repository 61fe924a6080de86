#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/arithmetic.h"
#include "target/isa.h"
#include "target/weights.h"

namespace kirsch::core {

constexpr int max_levels = 5;

// A CPU target has exactly these levels. Every target's level 0 is its registers.
constexpr int register_level = 0;
constexpr int l1_level = 1;
constexpr int l2_level = 2;
constexpr int l3_level = 3;
constexpr int memory_level = 4;

struct Level {
  std::string name;
  i64 capacity = 0;  // Elements on a toy target, bytes on a CPU. The last level is unbounded, and has 0.
  int ways = 0;
  // On a toy target, the coefficient `c`. On a CPU, the cycles that one core takes for each line of a
  // long, contiguous read from this level.
  double line_cost = 0;
  // The further cycles at the start of each contiguous run, before the hardware prefetcher follows it.
  double run_cycles = 0;
  bool operator==(const Level&) const = default;
};

// What one core does in a cycle, on vectors of the native width, and what else takes time.
struct CoreCosts {
  double arithmetic_per_cycle = 2;
  double loads_per_cycle = 2;
  double stores_per_cycle = 1;
  double shuffles_per_cycle = 1;
  double instructions_per_cycle = 4;
  double latency_cycles = 4;         // Of an add or a multiply-add.
  double divide_cycles = 11;         // Between two f32 divides or square roots.
  double gather_lane_cycles = 0.75;  // For each lane of a strided or gathered access.
  double mispredict_cycles = 16;     // At the end of a long loop.
  double write_factor = 1.6;         // A written line's cost over a read one's.
  double streaming_line_cycles = 9;  // For each line stored past the caches.
  double shared_line_cycles = 1.5;   // For each line from memory, when all cores read at once.
  double fork_cycles = 2500;         // To start and join a parallel loop on two threads.
  double fork_thread_cycles = 200;   // For each further thread.
  double late_share = 0.04;  // Of one of its tiles, for which a parallel loop waits for its last thread.
  double shared_core_speed = 1.15;  // Of all a core's hardware threads together, over that of one alone.
  double slow_core_speed = 0.55;    // Of a core of any kind but the first.
  int prefetch_streams = 24;        // The runs that the hardware prefetcher follows at once.
  bool operator==(const CoreCosts&) const = default;
};

// Which cost model and search space a target has.
enum class Model : std::uint8_t { Toy, Cpu };

// What sets a kind of machine apart, besides its model and its space. Steps, tables and lowering ask these.
struct Abilities {
  // Without vectors, code is scalar and runs on any host. Registers are then a small memory like the other
  // levels: they hold whole tiles and intermediates, and a leaf applies a whole window at once.
  bool has_vectors = true;
  // Levels that fill themselves: they have names, sets to crowd, and prefetches.
  bool has_caches = true;
  bool has_threads = true;
  // Whether a buffer's copy has a schedule and a price of its own, and so may change the layout.
  bool schedules_copies = true;
  bool counts_bytes = true;   // Capacities and lines are in bytes; else in elements.
  bool counts_cycles = true;  // Costs are times.
};

constexpr Abilities abilities_of(Model model) {
  switch (model) {
    case Model::Toy:
      return {false, false, false, false, false, false};
    case Model::Cpu:
      return {};
  }
  return {};
}

// The processor on which a set of default costs, and of the CPU model's weights, was fitted.
enum class Fit : std::uint8_t { IceLake, Zen3, Zen5 };

// Cores that are alike. A hybrid processor has several kinds.
struct CoreKind {
  int count = 1;
  int threads_per_core = 1;
  int cores_per_l2 = 1;  // How many share one cache of that level.
  int cores_per_l3 = 1;
  bool operator==(const CoreKind&) const = default;
};

// A machine, as data.
struct Target {
  std::string name;
  Model model = Model::Cpu;
  Isa isa = Isa::Generic;  // Unused on a toy target, whose schedules run as scalar code on any host.
  Fit fit = Fit::IceLake;
  std::vector<Level> levels;  // Fastest first; 2 to max_levels.
  int line = 64;              // Elements on a toy target, bytes on a CPU.
  int page_bytes = 4096;
  CoreCosts core;
  Weights weights;
  // Of the features, only those that name dot-product instructions change the code; see target/dots.h.
  std::vector<std::string> features;
  std::vector<CoreKind> cores;  // The fastest first; `levels` are its caches.

  [[nodiscard]] int last_level() const { return static_cast<int>(levels.size()) - 1; }
  [[nodiscard]] Abilities abilities() const { return abilities_of(model); }
  [[nodiscard]] std::string_view unit() const { return abilities().counts_bytes ? "bytes" : "elements"; }
  // The bytes of one unit of a level's capacity, when it holds elements of this size.
  [[nodiscard]] int unit_bytes(int element_bytes) const {
    return abilities().counts_bytes ? 1 : element_bytes;
  }
  bool operator==(const Target&) const = default;
};

constexpr int vector_bytes_of(Isa isa) { return isa == Isa::Avx512 ? 64 : isa == Isa::Avx2 ? 32 : 16; }
constexpr int vector_registers_of(Isa isa) { return isa == Isa::Avx512 || isa == Isa::Neon ? 32 : 16; }
std::string_view name_of(Isa isa);
std::optional<Isa> isa_named(std::string_view name);
std::string_view name_of(Fit fit);
std::optional<Fit> fit_named(std::string_view name);

// The fastest level, registers aside, that holds this many bytes with room to spare for other data.
int level_holding(const Target& target, double bytes);

Target toy_target();
// A processor with this instruction set, round numbers for its costs, and weights that know nothing.
Target unfitted_target(Isa isa, Fit fit = Fit::IceLake);
// The same with the costs and weights that were fitted on one processor.
Target typical_target(Isa isa, Fit fit = Fit::IceLake);

}  // namespace kirsch::core
