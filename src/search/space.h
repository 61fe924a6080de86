#pragma once

#include "cost/model.h"
#include "search/options.h"

namespace kirsch::core {

// The shape of the tile that a CPU keeps in registers.
struct RegisterTile {
  int lanes_index = -1;
  int lanes = 0;  // 0 until a tile is chosen.
  int accumulators = 1;
  IndexSizes sizes;  // For parallel indices; those not listed have size 1.
  // A reduction index that slides along the rows. Its loop is the innermost, so that they share their loads.
  int window_index = -1;

  [[nodiscard]] i64 size_of(int index) const {
    const auto* found = std::ranges::find(sizes, index, &IndexSize::index);
    return found == sizes.end() ? 1 : found->size;
  }
  bool operator==(const RegisterTile&) const = default;
};

// What the actions so far have settled, and so what a CPU's normal form still allows.
struct Form {
  enum Flag : std::uint16_t {
    Merged = 1,
    Fused = 2,
    Grouped = 4,   // A Compose whose stages are tiled together or not at all.
    Serial = 8,    // It leaves its threads unused.
    Split = 16,    // The reduction has been cut.
    Blocked = 32,  // A group of parallel indices has been cut to fit a cache.
    Helper = 64,   // It fills or empties a buffer, and takes none itself.
    Staged = 128,  // It must now reduce into a buffer.
  };
  RegisterTile tile;
  std::uint16_t flags = 0;
  IndexSet waiting = 0;  // Indices that were just blocked: some other loop comes next.
  u64 packed = 0;        // Operands, among the first 64.
  u64 unused_packs = 0;  // Those that the next loop must reuse.

  [[nodiscard]] bool has(Flag flag) const { return (flags & flag) != 0; }
  [[nodiscard]] Form with(int more) const {
    Form form = *this;
    form.flags |= more;
    return form;
  }
};

// A sub-problem of the search.
struct State {
  Spec spec;
  Amounts limits = {};  // What is free of each bounded level.
  Form form;
};

struct Choice {
  Action action;
  Form form;  // For the bodies or stages.
  // It is tried only if no choice before it fits the limits.
  bool is_fallback = false;
};

// The Impls that a search considers. A target supplies this and the prices; the engine is the same for all.
class SearchSpace {
 public:
  virtual ~SearchSpace() = default;
  // Appends the choices, in the order that breaks ties. Illegal ones are passed over later.
  virtual void choices(const State& state, std::vector<Choice>& choices) = 0;
  // Drops from the limits and the form whatever can make no difference, so that more states are equal.
  virtual void normalize(State& state) const = 0;
};

std::unique_ptr<SearchSpace> make_toy_space(const Target& target, SearchOptions::TileSizes sizes);

// How many register tiles are tried: the few likely ones, or enough to tune among.
enum class Breadth : std::uint8_t { Narrow, Wide };
std::unique_ptr<SearchSpace> make_cpu_space(const Target& target, Breadth breadth);

}  // namespace kirsch::core
