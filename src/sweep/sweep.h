#pragma once

#include <optional>
#include <string_view>

#include "sweep/itinerary.h"

namespace kirsch::core {

// Restates a Compose as an itinerary.
struct SweepAction {
  enum class Kind : std::uint8_t {
    Regions,  // Cuts a stage where its conditions change; see sweep/plan_regions.h.
    Blocks,   // Loops over blocks of `size` along an index of a stage; see sweep/plan_blocks.h.
    Recur,    // Takes the steps of recurrences, `steps` at a time in waves of `size`; see sweep/plan_steps.h.
    Scatter,  // Adds each term to the result that its data picks; see sweep/plan_scatter.h.
  };
  Kind kind = Kind::Regions;
  int stage = 0;
  int index = 0;
  i64 size = 0;
  i64 steps = 0;
  i64 strip = 0;
  bool is_parallel = false;
  bool is_by_rows = false;
  bool operator==(const SweepAction&) const = default;
};

// The name of its step.
std::string_view name_of(SweepAction::Kind kind);
std::optional<SweepAction::Kind> sweep_named(std::string_view name);

// Null if it is legal. The Graph's counters are placed.
const char* why_not_sweep(const Graph& graph, const SweepAction& action);
// `taken` are the symbols that mean something around it.
Itinerary plan_sweep(Graph graph, const SweepAction& action, int threads, int vector_bytes, SymbolSet taken);

}  // namespace kirsch::core
