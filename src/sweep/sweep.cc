#include "sweep/sweep.h"

#include <algorithm>
#include <array>

#include "sweep/plan_blocks.h"
#include "sweep/plan_regions.h"
#include "sweep/plan_scatter.h"
#include "sweep/plan_steps.h"

namespace kirsch::core {
namespace {

// The legs need the other symbols.
constexpr int most_moved_counters = 20;

constexpr std::array<std::string_view, 4> sweep_names = {"regions", "sweep", "recur", "scatter"};

}  // namespace

std::string_view name_of(SweepAction::Kind kind) { return sweep_names.at(static_cast<std::size_t>(kind)); }

std::optional<SweepAction::Kind> sweep_named(std::string_view name) {
  const auto* found = std::ranges::find(sweep_names, name);
  if (found == sweep_names.end()) return std::nullopt;
  return static_cast<SweepAction::Kind>(found - sweep_names.begin());
}

const char* why_not_sweep(const Graph& graph, const SweepAction& action) {
  using Kind = SweepAction::Kind;
  if (moved_counter_count(graph) > most_moved_counters)
    return "a tile has moved too many of its conditions; take this step before the tile";
  if (action.kind == Kind::Blocks) return why_no_blocks(graph, action);
  if (action.kind == Kind::Recur) {
    if (!has_recurrence(graph)) return "these stages have no recurrence";
    if (action.steps == 0) return nullptr;
    const std::optional<WaveShape> shape = wave_shape_of(graph);
    if (!shape) return "waves need one recurrence, whose steps read only nearby rows of each other";
    return action.strip != 0 && shape->columns == 0
               ? "strips need steps that read only nearby columns of each other"
               : nullptr;
  }
  if (has_recurrence(graph)) return "these stages have a recurrence; recur() first";
  if (graph.stages.size() != 1) return "it takes one stage; expose() and pipeline() first";
  return action.kind == Kind::Regions || is_scatter(graph.stages[0], graph.tensors)
             ? nullptr
             : "this is no reduction whose terms count only where an index of the result equals some data";
}

Itinerary plan_sweep(Graph graph, const SweepAction& action, int threads, int vector_bytes, SymbolSet taken) {
  Itinerary itinerary(graph, taken);
  const int tasks = action.is_parallel ? threads : 1;
  switch (action.kind) {
    case SweepAction::Kind::Regions:
      plan_regions(graph.stages[0], {action.is_by_rows, tasks}, itinerary);
      break;
    case SweepAction::Kind::Blocks:
      plan_blocks(std::move(graph.stages), action, tasks, itinerary);
      break;
    case SweepAction::Kind::Recur:
      plan_steps(std::move(graph.stages), {action.steps, action.size, action.strip, tasks}, vector_bytes,
                 itinerary);
      break;
    case SweepAction::Kind::Scatter:
      plan_scatter(graph.stages[0], tasks, itinerary);
      break;
  }
  return itinerary;
}

}  // namespace kirsch::core
