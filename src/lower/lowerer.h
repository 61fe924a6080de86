#pragma once

#include <functional>

#include "lower/evaluate_row.h"
#include "lower/lower.h"
#include "lower/marks.h"
#include "lower/memory_plan.h"
#include "lower/prefetch.h"

// The walk from an Impl to vector IR. Its parts are in lower_*.cc, one for each kind of node.
namespace kirsch::core {

// The partial results of an output tile that is in registers, by position.
struct Accumulators {
  struct Element {
    RowValues copies;
    std::size_t next = 0;
  };
  Sizes origin;
  Sizes sizes;

  int depth = 0;  // The block that sets them to the identity.
  std::map<i64, Element> elements;
};

// What the nodes above have settled for an Impl.
struct Frame {
  FunctionBuilder* builder = nullptr;
  std::vector<Cursor> cursors;  // For each operand.
  ir::Scalar packed;
  ir::Scalar scratch;
  // Whether this is the first, and the last, part of a reduction.
  ir::Scalar is_first = {{}, 1};
  ir::Scalar is_last = {{}, 1};
  std::vector<PrefetchWalk> prefetches;
  bool is_in_line = false;  // It is in a loop of such small turns that nothing is called.

  // The rest is for the nodes below a move to registers.
  bool is_in_registers = false;
  Sizes position;

  std::vector<TileReader*> readers;
  std::vector<TileWriter*> writers;
  Accumulators* accumulators = nullptr;

  [[nodiscard]] VectorRow row(const Spec& spec) const {
    return {spec, cursors, position,
            builder->value_of(spec.lanes_index < 0 ? 1 : spec.extent(spec.lanes_index))};
  }
  // A cursor that is some elements further on.
  [[nodiscard]] Cursor moved(Cursor cursor, const Operand& operand, Size elements) const {
    return builder->moved(builder->value_of(cursor), elements * cursor_unit(operand));
  }
  // A frame for another Spec, which has these operands.
  [[nodiscard]] Frame rebound(std::vector<Cursor> operands, const Spec& spec) const;
  // Moves the operands along an index, by a position that may be known only at run time.
  void seek(const Spec& spec, int index, ir::Scalar to);
};

enum class Phase : std::uint8_t {
  Call,
  Pack,  // Only the moves of constants run.
};

class Lowerer {
 public:
  // `root` is the schedule's runnable Impl.
  Lowerer(const Schedule& schedule, Impl root, MemoryPlan& memory, Phase phase, Origins origins);

  // The module for each phase.
  ir::Module lower_program(const Lowered& lowered, const Division* division = nullptr) &&;
  ir::Module lower_packs(const Lowered& lowered) &&;
  // The root as a function of its operands, which have fixed sizes.
  ir::Module lower_alone() &&;

 private:
  using FrameUser = std::function<void(Frame&)>;

  // One run of one cut.
  struct RunPlace {
    std::size_t depth = 0;
    int index = 0;
    int body = 0;  // Numbers the combination of this run with those of the cuts around it.
    Run run;
    ir::Scalar origin;
    ir::Scalar count;
    bool is_final = false;
    i64 packed_step_bytes = 0;
  };

  // lower.cc
  void lower(const Impl& impl, const Frame& frame);
  void lower_inline(const Impl& impl, const Frame& frame);

  void lower_pipeline(const Impl& impl, const Frame& frame);
  // While packing, runs a helper whose outputs are derived constants at these places past `frame.packed`.
  void derive(const Impl& helper, const Derivation& derivation, Frame frame);
  void lower_buffer_move(const Impl& impl, const Frame& frame);
  Cursor source_cursor(const Impl& pipeline, int source, const Frame& frame);
  Frame stage_frame(const Impl& pipeline, int stage, const Frame& frame);
  // Calls `body`, which lowers a child or a leg of a Pipeline, after the mark that it may need. `division` is
  // that Pipeline's, or null.
  void lower_piece(const Division* division, std::size_t piece, const Frame& frame,
                   const std::function<void()>& body);
  void note_origin(const Impl& impl, const Frame& frame) const;
  void count_uses(const Impl& impl);

  // lower_calls.cc
  // What a function takes for granted of some cursors, by operand: each is so far from that of an earlier
  // operand, or with -1 from zero. Neighbours then share a register, and a choice by channel is no work.
  using KnownCursors = std::map<int, std::pair<int, i64>>;
  void lower_as_call(const Impl& impl, const Frame& frame);
  // Adds a function whose first parameters are `leading`, and whose others are `arguments_of` a frame.
  int add_function(const Spec& spec, SymbolSet symbols, const std::vector<std::string>& leading,
                   const KnownCursors& known, const FrameUser& body);
  static KnownCursors known_cursors(const Spec& spec, const Frame& frame);
  static std::vector<ir::Scalar> arguments_of(const Spec& spec, SymbolSet symbols, const Frame& frame);

  // lower_loops.cc
  void lower_loop(const Impl& impl, const Frame& frame);
  void lower_cut(const Impl& impl, std::size_t depth, int outer_body, const Frame& frame);
  void lower_run(const Impl& impl, const RunPlace& place, const Frame& frame);
  void lower_tile(const Impl& impl, const RunPlace& place, ir::Scalar number, Frame frame);
  void lower_body(const Impl& impl, const RunPlace& place, Frame frame);
  void lower_task_tile(const Impl& impl, std::size_t depth, int outer_body, ir::Scalar number,
                       const Frame& frame);
  void lower_parallel(const Impl& impl, const Frame& frame);

  // lower_run_time_loops.cc
  void lower_run_time_cut(const Impl& impl, RunPlace place, const Frame& frame);
  void lower_ladder(const Impl& impl, RunPlace place, const Frame& frame);
  void lower_blocks(const Impl& impl, const RunPlace& place, const Frame& frame);
  static void in_share(const ImplData& impl, const Cut& cut, ir::Scalar number, const Frame& frame,
                       const FrameUser& body);

  // lower_legs.cc
  class LegLowerer;
  void lower_legs(const Impl& impl, const Frame& frame);

  // lower_registers.cc
  void lower_register_move(const Impl& impl, Frame frame);
  void lower_leaf(const Spec& spec, const Frame& frame);
  void lower_inner_sum(const Impl& impl, const Frame& frame);
  void store_accumulators(const Spec& tile, const Spec& body, const Frame& frame, Stores stores);

  const Schedule& schedule_;
  Impl root_;
  const Target& target_;
  MemoryPlan& memory_;
  Phase phase_;
  ir::Module module_;
  // That of the Impl which is about to be lowered, if it has marks within it. Its Pipeline takes this.
  const Division* division_ = nullptr;
  int marked_stage_ = 0;
  ImplMap<int> lines_;
  ImplMap<int> use_counts_;
  // By phase: a pack calls the copies that fill its buffers.
  std::array<ImplMap<std::map<KnownCursors, int>>, 2> functions_;
};

}  // namespace kirsch::core
