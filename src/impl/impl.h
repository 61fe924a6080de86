#pragma once

#include <unordered_map>
#include <unordered_set>

#include "impl/action.h"
#include "target/target.h"

namespace kirsch::core {

// `count` consecutive tiles of one size and one overhang. Where they vary, `count` and `size` are typical.
struct Run {
  i64 count = 0;
  i64 size = 0;
  i64 unroll = 1;          // The tiles in one pass of its loop. If that is all of them, there is no loop.
  bool is_peeled = false;  // The first tile runs before the loop.
  Size run_time_size = 0;  // The tiles' extent, if that varies.

  [[nodiscard]] Size extent() const { return run_time_size == 0 ? size : run_time_size; }
  // How often the loop's body runs; 0 if there is no loop.
  [[nodiscard]] i64 passes() const { return unroll >= count ? 0 : (count - (is_peeled ? 1 : 0)) / unroll; }
};

// The runs that cover one index, in order: `run_count` of Loop::runs, from `first_run`.
struct Cut {
  // All but the first are for an extent that varies; impl/run_time_cuts.h has their tiles.
  enum class Kind : std::uint8_t {
    Fixed,
    Ladder,  // Each run has tiles of one size, the largest first, and their number is found at run time.
    Blocks,  // One run, of as many tiles as it takes, none larger than the action's size.
    Shares,  // One run, of a fixed number of tiles, which grow with the extent.
  };
  int index = 0;
  int first_run = 0;
  int run_count = 0;
  Kind kind = Kind::Fixed;
  i64 size = 0;  // The action's.
  i64 unit =
      1;  // What blocks and shares start at a multiple of; for a ladder, the lanes of its masked tiles.
};

// Nested loops, the first cut outermost. There is one child for each combination of runs, the last cut's
// changing fastest. In a parallel split each tile writes its own partial result to a buffer, and one
// further child combines them.
struct Loop {
  LoopAction action;
  SmallVector<Cut, 3> cuts;
  SmallVector<Run, 6> runs;
  int threads = 1;
  double rounds = 0;  // With several threads: how long they take, in the times of one tile.
  // Those of the action's that are prefetched, wherever their tile's Footprint is prefetchable.
  u64 prefetched = 0;
  Size partial_result_bytes = 0;  // For each tile of a parallel split.
  // Steps schedule the children one after another, not all alike.
  bool is_apart = false;

  [[nodiscard]] std::span<const Run> runs_of(const Cut& cut) const {
    return {runs.data() + cut.first_run, static_cast<std::size_t>(cut.run_count)};
  }
};

// Holds operands at a level for as long as the first child runs. A move to any level but the registers
// has a buffer, and a second child that fills it first or, for an output, empties it afterwards.
struct Move {
  MoveAction action;
  i64 amount = 0;  // What it takes of the level, in the target's unit.
  Size buffer_bytes = 0;
  Size padded_row = 0;    // The elements from one of the buffer's rows to the next, if there is a gap.
  Size origin_bytes = 0;  // From the buffer's start to the element at index 0.
};

struct Buffer {
  std::string name;
  int level = 0;
  i64 amount = 0;
  Size bytes = 0;
  int first_stage = 0;
  int last_stage = 0;
  double touched_bytes = 0;  // What each thread touches in its writer or its last reader, whichever is more.
  Shape shape = {};          // An itinerary's, for the table.
};

struct StageCall {
  std::vector<Binding> bindings;
  Names names;
  double touched_bytes = 0;  // What each thread touches in its last stage.
  // The rest is for a part of an itinerary.
  double runs = 1;  // On the busiest thread, at the typical sizes.
  // For each operand, the bytes that are touched before it is again; negative if it is not.
  std::vector<double> reuse_bytes = {};
};

// Runs its children in order. A rewrite is a pipeline of one stage. Any further children of one are helpers,
// which run at compile time and fill its buffers with derived constants.
struct Pipeline {
  std::variant<PipelineAction, RewriteAction, SweepAction> action;
  std::vector<Buffer> buffers;
  std::vector<StageCall> stages;
  // Of a SweepAction: what runs the children in place of their order, as sweep/itinerary.h has it. Its
  // fetches' sources are numbered as bindings' are.
  Shared<Leg> legs = {};
  double far_bytes = 0;

  [[nodiscard]] bool is_rewrite() const { return std::holds_alternative<RewriteAction>(action); }
};

struct Leaf {};
struct Hole {
  // It fills or empties a buffer. Steps pass over it, and it is searched once they have all been taken.
  bool is_helper = false;
};

using ImplNode = std::variant<Hole, Leaf, Loop, Move, Pipeline>;

struct ImplData;
// An immutable tree. Equal subtrees may be shared.
using Impl = std::shared_ptr<const ImplData>;

struct ImplData {
  Spec spec;
  ImplNode node;
  std::vector<Impl> children;
  bool has_hole = false;  // Helpers aside.
  bool has_open_helper = false;
  bool has_oversized_node = false;  // One that cannot run as it stands; see impl/runnable.h.
  u64 hash = 0;                     // Of the whole subtree, names aside.
};

Impl make_impl(Spec spec, ImplNode node, std::vector<Impl> children);

// Whether two Impls take the same actions on the same Specs. Names and `is_apart` do not count.
struct SameImpl {
  bool operator()(const Impl& a, const Impl& b) const;
};
struct ImplHash {
  std::size_t operator()(const Impl& impl) const { return impl->hash; }
};
template <class Value>
using ImplMap = std::unordered_map<Impl, Value, ImplHash, SameImpl>;
using ImplSet = std::unordered_set<Impl, ImplHash, SameImpl>;

// The action that made a node other than a hole.
Action action_of(const ImplNode& node);

// Whether a move runs at compile time.
bool packs_constant(const Spec& spec, const Move& move);

// Whether a move's helper has all the Spec's inputs for its own, and not just the moved one and its guards.
bool reads_all_inputs(const Spec& spec, const MoveAction& action);
// Whether a move opens the next level of a nested reduction.
bool opens_inner_sum(const Spec& spec, const MoveAction& action);

// How many tiles a cut, or a whole loop, has.
i64 tile_count(const Loop& loop, const Cut& cut);
i64 tile_count(const Loop& loop);
// A parallel loop's tasks, which are runs of its tiles that any thread may take.
int task_count(const Loop& loop);
// How often the bodies of all its runs' loops end, together.
double passes_of(const Loop& loop);
// The children that are a loop's bodies.
int body_count(const Loop& loop);
// How many tiles a loop's child computes; 1 for the child that combines partial results.
double runs_of_child(const Loop& loop, int child);

}  // namespace kirsch::core
