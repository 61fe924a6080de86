#pragma once

#include "impl/impl.h"

namespace kirsch::core {

// Where a derived constant lies among the packed ones. Calls find it through a slot that holds its distance
// from that slot, so the code for several classes of sizes can share one copy.
struct DerivedPlace {
  i64 slot_bytes = 0;
  i64 offset_bytes = 0;
};

// Where a helper that derives constants finds earlier ones, by operand, and where its results and scratch go.
struct Derivation {
  std::vector<std::pair<int, DerivedPlace>> inputs;  // Each offset is from where its slot points.
  std::vector<DerivedPlace> outputs;
  std::vector<i64> output_starts_bytes;  // For each output operand, of which several may be slices of one.
  i64 scratch_offset_bytes = 0;
};

// The memory that an Impl needs besides its operands. A node's own buffers come first, and its children's
// follow. Children that run one after another share scratch; packed constants are never shared, except by
// the tiles of a loop that does not step through them.
struct MemoryNeeds {
  Size scratch_bytes = 0;
  Size own_scratch_bytes = 0;
  i64 packed_bytes = 0;
  i64 own_packed_bytes = 0;
  std::vector<Size> buffer_offsets;   // For a pipeline.
  std::vector<DerivedPlace> derived;  // For a rewrite, in their place.
  i64 derivation_scratch_offset = 0;  // Packing has no scratch, so a rewrite's helpers take this in turn.
  std::vector<bool> is_touched;       // For each operand: whether a call reads or writes it.
};

class MemoryPlan {
 public:
  const MemoryNeeds& needs_of(const Impl& impl);

  // Of a rewrite whose packed bytes start at `offset`.
  Derivation derivation_of(const Impl& rewrite, int helper, i64 offset);
  // The packed bytes of one tile of cut number `depth`, within the runs that `body` numbers so far.
  i64 packed_tile_bytes(const ImplData& loop, std::size_t depth, int body);
  // The scratch that each thread of a parallel loop has to itself.
  Size task_scratch_bytes(const ImplData& loop);
  // What the parts below one of a pipeline's legs need, with all their tasks.
  Size leg_scratch_bytes(const ImplData& pipeline, const Leg& leg);

 private:
  MemoryNeeds measure(const ImplData& impl);
  i64 packed_cut_bytes(const ImplData& loop, std::size_t depth, int outer_body);
  void measure_pipeline(const ImplData& impl, MemoryNeeds& needs);

  ImplMap<MemoryNeeds> known_;
};

bool steps_through_constant(const Spec& spec, int index);

}  // namespace kirsch::core
