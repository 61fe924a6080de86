#include "steps/explain_obstacle.h"

#include "impl/expand.h"

namespace kirsch::core {

std::string explain(const Obstacle& obstacle, const Spec& spec, const Names& names, const Target& target) {
  using Why = Obstacle::Kind;
  const auto operand = [&] { return names.operands[obstacle.operand]; };
  const auto index = [&] { return names.indices[obstacle.index]; };
  const auto level = [&](i64 number) {
    return fmt::format("level {} ({})", number, target.levels[number].name);
  };
  switch (obstacle.kind) {
    case Why::CutsAcrossPanels:
      return fmt::format(
          "{}={} cuts across the panels of '{}', which are {} wide; use a multiple or a divisor of that, not "
          "balanced",
          index(), obstacle.asked, operand(), obstacle.unit);
    case Why::CutsAcrossVectors:
      return fmt::format("{}={} cuts across vectors of {} lanes; use a multiple of that, not balanced",
                         index(), obstacle.asked, obstacle.unit);
    case Why::CannotBeLadder:
      return fmt::format(
          "ladder=True is for a loop that is not parallel, with at most {} vectors along lanes=",
          max_leaf_vectors);
    case Why::LadderAcrossPanels:
      return fmt::format(
          "the smaller tiles of {}={} would cut across the panels of '{}'; use at most their width, {}, or "
          "give lanes=",
          index(), obstacle.asked, operand(), obstacle.unit);
    case Why::NeedsLadder:
      if (spec.operation->is_reduction(obstacle.index))
        return fmt::format(
            "the extent of {0} is known only at run time, so no registers can hold '{1}'; move_output to "
            "level 0 and split {0} first",
            index(), operand());
      return fmt::format(
          "the extent of {0} is known only at run time, so no registers can hold '{1}'; tile {0} with "
          "ladder=True{2} first",
          index(), operand(),
          obstacle.unit > 1 ? fmt::format(", lanes=\"{}\", width={}", index(), obstacle.unit) : "");
    case Why::ParallelInRegisters:
      return "threads share no registers; put the parallel loop before any move to level 0";
    case Why::ParallelSplitOfSeveral:
      return "a parallel split takes one index";
    case Why::NoRoomForPartialResults:
      return fmt::format("'{}' is {}, and cannot keep partial results of {}; move_output first", operand(),
                         name_of(spec.operand(obstacle.operand).type),
                         name_of(spec.operation->accumulator_type()));
    case Why::NotFaster:
      return fmt::format("'{}' is already at {}, and {} is no faster", operand(), level(obstacle.unit),
                         level(obstacle.asked));
    case Why::NotMovable:
      return fmt::format(
          "'{}' cannot be given a buffer: it is an index, is not read, or is the output of several stages",
          operand());
    case Why::OutputAfterRegisters:
      return fmt::format("'{}' must be moved to a buffer before any operand is moved to level 0", operand());
    case Why::CannotUnroll:
      return "unroll= and peel= are for a loop over one stage that is not parallel";
    case Why::TooMuchUnrolled:
      return fmt::format(
          "unroll= and peel= may repeat code for at most {} vectors, and this would be {}; cut the tile "
          "smaller first",
          most_unrolled_vectors, obstacle.asked);
    case Why::TooManyRungs:
      return fmt::format(
          "each number of vectors along '{}' gets code of its own, since its extent is given at run time; "
          "make {} at most {}, or cut it before the move to registers",
          index(), obstacle.asked, obstacle.unit);
    case Why::WidthWithoutLanes:
      return "width= goes with the move that first gives lanes=";
    case Why::NoSuchWidth:
      return fmt::format("width={} must be a power of two from {} to {}, the lanes of {}'s vectors here",
                         obstacle.asked, least_vector_bytes / spec.operation->default_lane_bytes(),
                         vector_bytes_of(target.isa) / spec.operation->lane_bytes_along(obstacle.index),
                         name_of(target.isa));
    case Why::NoVectors:
      return "a toy target has no vectors, so it takes no lanes=";
    case Why::LanesTooLate:
      return fmt::format("'{}' is in registers whose lanes do not run along {}; give lanes= with that move",
                         operand(), index());
    case Why::LanesAcrossPanels:
      return fmt::format("the panels of '{}' are {} wide along {}, which is no multiple of {} lanes",
                         operand(), obstacle.asked, index(), obstacle.unit);
    case Why::PanelsNeedPlainIndex:
      return fmt::format("{} does not subscript exactly one dimension of '{}', alone, so it has no panels",
                         index(), operand());
    case Why::NeedsRegisters:
      return "lanes=, width=, accumulators=, stream= and moves of several operands are for level 0";
    case Why::NeedsReducedOutput:
      return "accumulators= is for the output of a reduction";
    case Why::NeedsCompose:
      return "this Spec is a single stage, and has no intermediates";
    case Why::NeedsOneStage:
      return "this Spec has several stages; pipeline or inline them first";
    case Why::NoIntermediatesInRegisters:
      return "these intermediates cannot be kept at level 0; inline them, or name another level";
    case Why::AlreadyNarrowed:
      return "narrow() has already rewritten these stages; inline before it";
    case Why::NarrowsWithoutVectors:
      return "a toy target has no vectors to narrow";
    case Why::InnerSumNotOpen:
      return fmt::format(
          "{} belongs to a sum within the sum; move_output to level 0, split the outer indices to 1, and "
          "move_output again first",
          index());
    case Why::OuterSumNotSplit:
      return fmt::format("the inner sum is of one term of the outer one; split({}=1) first", index());
    case Why::LanesAlongNestedSum:
      return fmt::format("with a sum within a sum, lanes run along an index of the output, which {} is not",
                         index());
    case Why::NothingToConvert:
      return "convert= is for a move to a buffer, before any move to level 0, of the input that a factor of "
             "a sum's term is computed from";
    case Why::ReadInWords:
      return fmt::format("'{}' is read in words, which a buffer could break up; pipeline first", operand());
    case Why::Recurs:
      return "these stages have a recurrence; recur() first";
    case Why::AlreadySliced:
      return "winograd() has already rewritten these stages";
    case Why::CannotRestate:
      return obstacle.cause;
    case Why::MergeInRegisters:
      return "indices must be merged before any move to level 0";
  }
  KIRSCH_UNREACHABLE();
}

}  // namespace kirsch::core
