#pragma once

#include "impl/impl.h"

namespace kirsch::core {

// Why an action cannot be applied. It holds numbers only, as the search meets many and explains none.
struct Obstacle {
  enum class Kind : std::uint8_t {
    CutsAcrossPanels,
    CutsAcrossVectors,
    CannotBeLadder,
    LadderAcrossPanels,
    NeedsLadder,
    ParallelInRegisters,
    ParallelSplitOfSeveral,
    NoRoomForPartialResults,
    NotFaster,
    NotMovable,
    OutputAfterRegisters,
    NoVectors,
    WidthWithoutLanes,
    NoSuchWidth,
    CannotUnroll,
    TooMuchUnrolled,
    TooManyRungs,
    LanesTooLate,
    LanesAcrossPanels,
    PanelsNeedPlainIndex,
    NeedsRegisters,
    NeedsReducedOutput,
    NeedsCompose,
    NeedsOneStage,
    NoIntermediatesInRegisters,
    MergeInRegisters,
    AlreadyNarrowed,
    NarrowsWithoutVectors,
    InnerSumNotOpen,
    OuterSumNotSplit,
    LanesAlongNestedSum,
    NothingToConvert,
    ReadInWords,
    Recurs,
    CannotRestate,
    AlreadySliced,
  };
  Kind kind = Kind::NotFaster;
  int operand = 0;
  int index = 0;
  i64 asked = 0;
  i64 unit = 0;
  const char* cause = nullptr;  // For CannotRestate.
};

std::optional<Obstacle> obstacle_to(const Spec& spec, const Action& action, const Target& target);

// The most vectors that a CPU's leaf interleaves.
constexpr int max_leaf_vectors = 32;

// Registers cannot be indexed, so the loops below a move to them are unrolled. No move and no `unroll` may
// make code of more vectors than this.
constexpr double most_unrolled_vectors = 8192;

// Whether a Spec is one element, or one row of vectors.
bool is_row(const Spec& spec);
// Whether a node is a leaf of more than a row, or moves a reduction's output that is too large to be held.
bool is_oversized(const ImplData& impl);

// Whether the target has a leaf for this Spec.
bool is_valid_leaf(const Spec& spec, const Target& target);
// Whether, besides, there is nothing left to decide, so that it needs no `leaf()` step.
bool is_automatic_leaf(const Spec& spec, const Target& target);

// Whether a Spec computes nothing.
bool is_empty(const Spec& spec);

// The indices that share a dimension of some operand with another index, as a convolution's do.
IndexSet sliding_indices(const Operation& operation);

}  // namespace kirsch::core
