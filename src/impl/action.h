#pragma once

#include <optional>
#include <variant>

#include "spec/spec.h"
#include "sweep/sweep.h"
#include "winograd/convolution.h"

namespace kirsch::core {

struct IndexSize {
  int index = 0;
  i64 size = 1;
  bool operator==(const IndexSize&) const = default;
};
using IndexSizes = SmallVector<IndexSize, 3>;

// `tile` over parallel indices, or `split` over reduction indices.
struct LoopAction {
  IndexSizes sizes;  // By rising index; each is less than the extent, unless that varies.
  bool is_parallel = false;
  // Keeps the number of tiles, and makes their sizes differ by at most one.
  bool is_balanced = false;
  // The operands, among the first 64, whose next tile is fetched while this one is computed.
  u64 prefetched = 0;
  // The tiles in one pass of the innermost cut, and whether its first tile runs before the rest. Where they
  // are not given, impl/unrolling.h decides.
  int unroll = 0;
  std::optional<bool> is_peeled = std::nullopt;
  // Along a parallel index whose extent varies, it makes tiles of fixed sizes, as registers need: a ladder.
  // Along `masked.index`, the smaller ones are whole numbers of vectors of `masked.size` lanes, the last one
  // masked.
  bool is_ladder = false;
  IndexSize masked = {-1, 1};
  int threads = 0;  // The most that a parallel loop takes; 0 for all the Spec's.
  bool operator==(const LoopAction&) const = default;
};

struct LayoutChoice {
  enum class Kind : std::uint8_t { Same, RowMajor, ColumnMajor, Panels };
  Kind kind = Kind::Same;
  IndexSizes panels;
  bool operator==(const LayoutChoice&) const = default;
};

// As a MoveAction's operand: every one that is not yet in registers.
constexpr int all_inputs = -1;
constexpr int all_outputs = -2;

// A further move of a nested reduction's output to registers gives the next level's sums registers of their
// own.
struct MoveAction {
  int operand = 0;
  int level = 0;
  LayoutChoice layout;
  bool is_converting = false;  // The buffer holds the factor of the term that is computed from the operand.
  // The rest is for moves to registers; all but the first two for outputs.
  int lanes_index = -1;
  int width = 0;               // The most lanes that a vector has; 0 for the native width.
  int accumulators = 1;        // Independent partial results for each element.
  bool is_prefetched = false;  // Its lines are requested while it is computed.
  bool is_streaming = false;   // It is stored past the caches.
  bool operator==(const MoveAction&) const = default;
};

// Runs a Compose as stages. A stage ends after the producer of each of `ends`, or, with none, of every
// tensor. The tensors between stages go to `level` or, if that is -1, to the first that holds them.
struct PipelineAction {
  SmallVector<int, 4> ends;
  int level = -1;
  bool operator==(const PipelineAction&) const = default;
};

// Restates a Spec as a simpler one with the same results.
struct RewriteAction {
  enum class Kind : std::uint8_t {
    Merge,     // Joins indices that are contiguous in every operand, and orders them as memory does.
    Fuse,      // Inlines and merges a Compose's elementwise stages where that is sure to pay.
    Inline,    // Computes `tensor` where it is read.
    Narrow,    // Fuses, and then restates narrow arithmetic in dots and narrow lanes; see narrow/narrow.h.
    Expose,    // Fuses, and leaves each stage that has conditions a Compose, for a SweepAction to take.
    Arrange,   // Orders products, chooses layouts and derives constants; see arrange/arrange.h.
    Winograd,  // Takes a convolution in `tiles`, with fewer multiplies; see winograd/winograd.h.
  };
  Kind kind = Kind::Merge;
  int tensor = 0;
  bool uses_ranges = false;  // Whether Narrow goes by the constants' values, and not just by their types.
  WinogradTiles tiles = {};
  bool operator==(const RewriteAction&) const = default;
};

struct LeafAction {
  bool operator==(const LeafAction&) const = default;
};

// One scheduling decision, in numbers. Users' steps and the search both come down to these.
using Action = std::variant<LeafAction, LoopAction, MoveAction, PipelineAction, RewriteAction, SweepAction>;

}  // namespace kirsch::core
