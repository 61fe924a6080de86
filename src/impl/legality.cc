#include "impl/legality.h"

#include <bit>

#include "base/match.h"
#include "impl/buffer_layout.h"
#include "impl/expand.h"
#include "impl/run_time_cuts.h"
#include "narrow/narrow.h"
#include "spec/conversion.h"
#include "spec/fold.h"

namespace kirsch::core {
namespace {

using Found = std::optional<Obstacle>;
using Why = Obstacle::Kind;

Found unrolling_obstacle(const Spec& spec, const LoopAction& action) {
  if (action.unroll <= 1 && action.is_peeled != true) return {};
  if (action.is_parallel || spec.is_compose()) return Obstacle{Why::CannotUnroll};
  Spec pass = spec;
  for (const auto [index, size] : action.sizes) pass.sizes[index] = size;
  const double vectors = vector_count(pass, ~IndexSet{0}) * std::max(action.unroll, 2);
  if (vectors <= most_unrolled_vectors) return {};
  return Obstacle{Why::TooMuchUnrolled, 0, 0, static_cast<i64>(std::min(vectors, 1e18))};
}

Found ladder_obstacle(const Spec& spec, const LoopAction& action) {
  if (action.is_ladder && action.is_parallel) return Obstacle{Why::CannotBeLadder};
  for (const auto [index, size] : action.sizes) {
    if (kind_of_cut(spec, action, index) != Cut::Kind::Ladder) continue;
    if (index == spec.lanes_index) {
      if (size / spec.lanes > most_vector_rungs)
        return Obstacle{Why::TooManyRungs, 0, index, size, most_vector_rungs * spec.lanes};
      continue;
    }
    if (const i64 lanes = action.masked.size; index == action.masked.index) {
      if (size % lanes != 0) return Obstacle{Why::CutsAcrossVectors, 0, index, size, lanes};
      if (size / lanes > max_leaf_vectors) return Obstacle{Why::CannotBeLadder};
      continue;
    }
    for (int number = 0; number < spec.operand_count(); ++number) {
      const i64 block = block_along(spec, number, index);
      if (block != 0 && block < size) return Obstacle{Why::LadderAcrossPanels, number, index, size, block};
    }
  }
  return {};
}

// Registers hold a fixed number of vectors.
Found holding_obstacle(const Spec& spec, const MoveAction& action, const Target& target) {
  const int lanes_index = spec.lanes_index >= 0 ? spec.lanes_index : action.lanes_index;
  for (int index = 0; index < std::ssize(spec.run_time_sizes); ++index) {
    const int lanes = index != lanes_index    ? 1
                      : spec.lanes_index >= 0 ? spec.lanes
                                              : lanes_along(spec, index, target, action.width);
    if (has_fixed_vectors(spec.extent(index), lanes)) continue;
    for (int number = 0; number < spec.operand_count(); ++number) {
      const Operand& operand = spec.operand(number);
      if (moves_operand(spec, action, number) && contains(operand.indices, index) &&
          operand.role != Role::Counter && !operand.is_gathered)
        return Obstacle{Why::NeedsLadder, number, index, 0, lanes};
    }
  }
  return {};
}

Found loop_obstacle(const Spec& spec, const LoopAction& action) {
  if (const Found found = unrolling_obstacle(spec, action)) return found;
  if (const Found found = spec.run_time_sizes.empty() ? Found{} : ladder_obstacle(spec, action)) return found;
  for (const auto [index, size] : action.sizes) {
    if (spec.operation->level_of(index) > 0) return Obstacle{Why::InnerSumNotOpen, 0, index};
    if (index == spec.lanes_index && (size % spec.lanes != 0 || action.is_balanced)) {
      return Obstacle{Why::CutsAcrossVectors, 0, index, size, spec.lanes};
    }
    for (int number = 0; number < spec.operand_count(); ++number) {
      const i64 block = contains(spec.operand(number).indices, index) ? block_along(spec, number, index) : 0;
      if (block != 0 && (action.is_balanced || (size % block != 0 && block % size != 0))) {
        return Obstacle{Why::CutsAcrossPanels, number, index, size, block};
      }
    }
  }
  if (action.is_parallel && has_operand_in_registers(spec)) return Obstacle{Why::ParallelInRegisters};
  if (!spec.operation->is_reduction(action.sizes[0].index)) return {};
  if (action.is_parallel) return action.sizes.size() == 1 ? Found{} : Obstacle{Why::ParallelSplitOfSeveral};
  const int output = spec.operation->input_count;
  if (spec.is_in_registers(output) || spec.operation->can_hold_partial_results()) return {};
  return Obstacle{Why::NoRoomForPartialResults, output};
}

Found lanes_obstacle(const Spec& spec, const MoveAction& action, const Target& target) {
  const int index = action.lanes_index;
  if (index < 0 || index == spec.lanes_index)
    return action.width == 0 ? Found{} : Obstacle{Why::WidthWithoutLanes};
  if (!target.abilities().has_vectors) return Obstacle{Why::NoVectors};
  if (spec.operation->is_nested() && spec.operation->is_reduction(index))
    return Obstacle{Why::LanesAlongNestedSum, 0, index};
  if (action.width != 0 &&
      (!std::has_single_bit<unsigned>(action.width) ||
       action.width < least_vector_bytes / spec.operation->default_lane_bytes() ||
       action.width * spec.operation->lane_bytes_along(index) > vector_bytes_of(target.isa))) {
    return Obstacle{Why::NoSuchWidth, 0, index, action.width};
  }
  for (int number = 0; number < spec.operand_count(); ++number) {
    const Operand& operand = spec.operand(number);
    const bool is_affected = spec.lanes_index >= 0 || operand.is_output() || contains(operand.indices, index);
    if (spec.is_in_registers(number) && is_affected) return Obstacle{Why::LanesTooLate, number, index};
    const i64 block = block_along(spec, number, index);
    if (block % 2 != 0) return Obstacle{Why::LanesAcrossPanels, number, index, block, 2};
  }
  return {};
}

bool is_read_in_words(const Spec& compose, int operand) {
  return std::ranges::any_of(compose.operation->composition->graph.stages, [&](const Stage& stage) {
    return std::ranges::any_of(stage.inputs,
                               [&](const Use& use) { return use.tensor == operand && use.words; });
  });
}

Found buffer_obstacle(const Spec& spec, const MoveAction& action) {
  if (spec.is_compose() && is_read_in_words(spec, action.operand))
    return Obstacle{Why::ReadInWords, action.operand};
  const Operand& operand = spec.operand(action.operand);
  const bool is_unread = !operand.is_in_term && !operand.is_in_epilogue;
  if (operand.role == Role::Counter || (operand.is_output() ? spec.is_compose() : is_unread))
    return Obstacle{Why::NotMovable, action.operand};
  if (operand.is_output() && has_operand_in_registers(spec))
    return Obstacle{Why::OutputAfterRegisters, action.operand};
  const int shaped_like =
      operand.is_output() && spec.has_reduction() ? spec.operation->input_count : action.operand;
  for (const auto [index, width] : action.layout.panels) {
    if (plain_dimension_of(spec.operand(shaped_like), index) < 0)
      return Obstacle{Why::PanelsNeedPlainIndex, action.operand, index};
    if (index == spec.lanes_index && width % spec.lanes != 0) {
      return Obstacle{Why::LanesAcrossPanels, action.operand, index, width, spec.lanes};
    }
    // A copy and the nested Impl must be able to cut the index to suit every operand.
    for (int number = 0; number < spec.operand_count(); ++number) {
      const i64 block = block_along(spec, number, index);
      if (block != 0 && block % width != 0 && width % block != 0)
        return Obstacle{Why::CutsAcrossPanels, number, index, width, block};
    }
  }
  return {};
}

Found inner_sum_obstacle(const Spec& spec, const MoveAction& action, const Target& target) {
  for (int index = 0; index < spec.index_count(); ++index) {
    if (spec.operation->level_of(index) == 0 && spec.extent(index) != 1)
      return Obstacle{Why::OuterSumNotSplit, 0, index};
  }
  return lanes_obstacle(spec, action, target);
}

Found move_obstacle(const Spec& spec, const MoveAction& action, const Target& target) {
  if (action.is_converting && (action.level == register_level || has_operand_in_registers(spec) ||
                               conversion_of(*spec.operation, action.operand) == nullptr))
    return Obstacle{Why::NothingToConvert};
  if (opens_inner_sum(spec, action)) return inner_sum_obstacle(spec, action, target);
  const bool is_output =
      action.operand == all_outputs || (action.operand >= 0 && spec.operand(action.operand).is_output());
  if (action.operand >= 0) {
    const int level = spec.placements[action.operand].level;
    if (action.level > level || level == register_level)
      return Obstacle{Why::NotFaster, action.operand, 0, action.level, level};
  }
  if (action.level != register_level) {
    if (action.operand < 0 || action.lanes_index >= 0 || action.width != 0 || action.accumulators > 1 ||
        action.is_streaming)
      return Obstacle{Why::NeedsRegisters};
    return buffer_obstacle(spec, action);
  }
  if (spec.is_compose()) return Obstacle{Why::NeedsOneStage};
  if (action.operand == all_outputs && spec.has_reduction() &&
      spec.is_in_registers(spec.operation->input_count)) {
    return Obstacle{Why::NotFaster, spec.operation->input_count};
  }
  if (action.accumulators > 1 && !(is_output && spec.has_reduction()))
    return Obstacle{Why::NeedsReducedOutput};
  const Found found = lanes_obstacle(spec, action, target);
  return found ? found : holding_obstacle(spec, action, target);
}

Found pipeline_obstacle(const Spec& spec, const PipelineAction& action, const Target& target) {
  if (!spec.is_compose()) return Obstacle{Why::NeedsCompose};
  const Graph& graph = spec.operation->composition->graph;
  if (has_recurrence(graph) && unit_from(graph.stages, 0).end == std::ssize(graph.stages))
    return Obstacle{Why::Recurs};
  if (action.level != register_level) return {};
  // The stages' Specs must be able to accumulate in place, and a Compose has no register operands.
  const bool is_simple = std::ranges::all_of(graph.stages, [&](const Stage& stage) {
    const Formula& formula = stage.formula;
    return stage.outputs.size() == 1 && stage.orders.empty() && !graph.is_exposed &&
           (!formula.reduction ||
            formula.nodes[formula.reduction->term].type == formula.nodes[formula.results[0]].type);
  });
  return !target.abilities().has_vectors && is_simple ? Found{} : Obstacle{Why::NoIntermediatesInRegisters};
}

// Whether a Spec is one row, if the indices in `whole` do not count.
bool is_row_of(const Spec& spec, IndexSet whole) {
  if (spec.operation->is_nested()) return false;
  for (int index = 0; index < spec.index_count(); ++index) {
    const i64 most = index == spec.lanes_index ? i64{max_leaf_vectors} * spec.lanes : 1;
    if (spec.sizes[index] > most && !contains(whole, index)) return false;
    if (!has_fixed_vectors(spec.extent(index), index == spec.lanes_index ? spec.lanes : 1)) return false;
  }
  return true;
}

// The stages that `narrow` and `winograd` make can take no further rewrite.
Found restating_obstacle(const Graph& graph) {
  if (is_narrowed(graph)) return Obstacle{Why::AlreadyNarrowed};
  return has_sliced_stage(graph) ? Obstacle{Why::AlreadySliced} : Found{};
}

Found obstacle_of(const char* cause) {
  return cause == nullptr ? Found{} : Obstacle{.kind = Why::CannotRestate, .cause = cause};
}

Found winograd_obstacle(const Spec& spec, const WinogradTiles& tiles, const Target& target) {
  if (!target.abilities().has_caches) return obstacle_of("a toy target takes only the direct sum");
  if (!spec.is_compose())
    return obstacle_of(
        "it takes a convolution under math=\"fast\" that has taken no other step, and that it saves work on");
  if (has_sliced_stage(spec.operation->composition->graph)) return Obstacle{Why::AlreadySliced};
  return obstacle_of(why_not_winograd(unfold(spec).placed.graph, tiles));
}

}  // namespace

std::optional<Obstacle> obstacle_to(const Spec& spec, const Action& action, const Target& target) {
  return match(
      action,
      [&](const LeafAction&) {
        return spec.is_compose() && !is_empty(spec) ? Obstacle{Why::NeedsOneStage} : Found{};
      },
      [&](const LoopAction& loop) { return loop_obstacle(spec, loop); },
      [&](const MoveAction& move) { return move_obstacle(spec, move, target); },
      [&](const PipelineAction& pipeline) { return pipeline_obstacle(spec, pipeline, target); },
      [&](const RewriteAction& rewrite) -> Found {
        if (rewrite.kind == RewriteAction::Kind::Winograd)
          return winograd_obstacle(spec, rewrite.tiles, target);
        const bool is_merge = rewrite.kind == RewriteAction::Kind::Merge;
        if (is_merge == spec.is_compose()) return Obstacle{is_merge ? Why::NeedsOneStage : Why::NeedsCompose};
        if (is_merge) return has_operand_in_registers(spec) ? Obstacle{Why::MergeInRegisters} : Found{};
        if (rewrite.kind == RewriteAction::Kind::Narrow && !target.abilities().has_vectors)
          return Obstacle{Why::NarrowsWithoutVectors};
        if (rewrite.kind != RewriteAction::Kind::Arrange &&
            has_recurrence(spec.operation->composition->graph))
          return Obstacle{Why::Recurs};
        return restating_obstacle(spec.operation->composition->graph);
      },
      [&](const SweepAction& sweep) -> Found {
        if (!spec.is_compose())
          return obstacle_of("it takes a Compose; to keep a stage one, start with expose()");
        if (const Found found = restating_obstacle(spec.operation->composition->graph)) return found;
        return obstacle_of(why_not_sweep(unfold(spec, Counters::Placed).placed.graph, sweep));
      });
}

IndexSet sliding_indices(const Operation& operation) {
  IndexSet set = 0;
  for (const Operand& operand : operation.operands) {
    for (const Access& access : operand.accesses) {
      if (access.terms.size() < 2 || operand.role == Role::Counter) continue;
      for (const Term& term : access.terms) set |= index_bit(term.index);
    }
  }
  return set;
}

bool is_empty(const Spec& spec) {
  return spec.is_compose() ? spec.operation->composition->graph.stages.empty() : volume_of(spec) == 0;
}

bool is_row(const Spec& spec) { return !spec.is_compose() && is_row_of(spec, 0); }

bool is_oversized(const ImplData& impl) {
  const Spec& spec = impl.spec;
  if (std::holds_alternative<Leaf>(impl.node)) return !is_empty(spec) && !is_row(spec);
  const auto* move = std::get_if<Move>(&impl.node);
  return move != nullptr && move->action.level == register_level && spec.has_reduction() &&
         moves_operand(spec, move->action, spec.operation->input_count) &&
         impl.children[0]->spec.accumulators == 0;
}

bool is_valid_leaf(const Spec& spec, const Target& target) {
  if (is_empty(spec)) return true;
  if (spec.is_compose()) return false;
  for (int number = 0; number < spec.operand_count(); ++number) {
    const Operand& operand = spec.operand(number);
    if ((operand.is_in_term || operand.is_output()) && !spec.is_in_registers(number)) return false;
  }
  const IndexSet window = sliding_indices(*spec.operation) & spec.operation->reduction_indices;
  return is_row_of(spec, target.abilities().has_vectors ? 0 : window);
}

bool is_automatic_leaf(const Spec& spec, const Target& target) {
  return is_valid_leaf(spec, target) && (spec.lanes_index < 0 || spec.sizes[spec.lanes_index] <= spec.lanes);
}

}  // namespace kirsch::core
