#pragma once

#include "cost/model.h"
#include "search/options.h"

namespace kirsch::core {

// The shape of the tile that a CPU keeps in registers.
struct RegisterTile {
  int lanes_index = -1;
  int lanes = 0;  // 0 until a tile is chosen.
  int width = 0;  // As in MoveAction.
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

// What the actions so far have settled, and so what a CPU's normal form still allows. Flags are only ever
// set, but for Staged, which the move to the buffer clears. A Compose goes Arranged, Fused, Grouped, Blocked;
// a stage goes Merged, gets its tile, is shared or Serial, and is then Split and Blocked once each, in either
// order.
struct Form {
  enum Flag : std::uint16_t {
    Merged = 1,
    Fused = 2,
    Grouped = 4,      // A Compose whose stages are tiled together or not at all.
    Serial = 8,       // It leaves its threads unused.
    Split = 16,       // The reduction has been cut.
    Blocked = 32,     // A group of parallel indices has been cut to fit a cache.
    Helper = 64,      // It fills or empties a buffer, and takes none itself.
    Staged = 128,     // It must now reduce into a buffer.
    InNetwork = 256,  // It is one of many contractions. Choosing its tile clears this.
    Settled = 512,    // It is a region, or its conditions are to stay.
    Swept = 1024,     // It is a block of a sweep, and is cut into no more blocks for its masks or its reuse.
    Arranged = 2048,  // Its layouts are settled. The stages and parts of such a Compose are too.
  };
  RegisterTile tile;
  std::uint16_t flags = 0;
  IndexSet waiting = 0;  // Indices that were just blocked: some other loop comes next.
  u64 packed = 0;        // Operands, among the first 64.
  u64 unused_packs = 0;  // Those that the next loop must reuse.

  bool operator==(const Form&) const = default;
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
  Residences residences;
  Amounts limits = {};  // What is free of each bounded level.
  Form form;

  bool operator==(const State&) const = default;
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
  // No Impl of the Spec has fewer nodes. Where many Impls tie, a high number spares opening them.
  [[nodiscard]] virtual i64 least_nodes(const Spec& /*spec*/) const { return 1; }
};

}  // namespace kirsch::core
