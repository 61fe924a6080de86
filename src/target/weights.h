#pragma once

#include "target/target.h"

namespace kirsch::core {

// The CPU model's weights that no probe can measure: how far a core's resources overlap. They were fitted to
// rank the timed alternatives of matmuls, convolutions and einsums as they ran. The defaults are Ice Lake's.
struct Weights {
  // What an instruction, and a load besides, add even where their ports have time to spare.
  double instruction_cycles = 0.045;
  double load_cycles = 0.4;
  // What entering and leaving a reducing register tile takes, and how much of its stores' time shows.
  double tile_cycles = 22;
  // What the end of a long inner loop takes, in mispredictions: the next tile also starts on cold streams.
  double loop_end_factor = 10;
  double finishing_factor = 1.45;

  // The share of a fetch that delays the core even when there is arithmetic to hide it behind.
  double exposed_l2 = 0.12;
  double exposed_l3 = 0.75;
  double exposed_memory = 0.9;
  double exposed_prefetched = 0.1;
  // What that grows by, as prefetches come to take as long as the arithmetic.
  double prefetch_crowding = 0.3;
  double exposed_output = 0.75;  // Of a reduction, beyond the second level.
  double exposed_prefetched_output = 0.12;
  // How long a tile must compute for its prefetched output to arrive, besides the fetch.
  double prefetch_lead_cycles = 0;
  double reduced_write_factor = 0.8;  // In place of CoreCosts::write_factor.
  // The share of the arithmetic that a fetch can hide behind.
  double hiding = 0.8;

  double straddling_cycles = 1.1;       // For each line of misaligned vectors from beyond the first level.
  double prefetched_line_cycles = 0.7;  // To issue a prefetch.
  double prefetched_run_share = 0.07;   // Of a level's run cycles, for each run and for each page.
  double prefetched_page_share = 0.07;
  double scattered_run_share = 0.22;  // Besides, for a run that does not continue the last tile's.
  double l2_run_factor = 2.8;
  // What a line of a stream costs more, as a share, for each stream past the eighth.
  double stream_crowding = 0;
  // Of memory's run cycles, for a run of streaming stores that does not continue the last tile's.
  double streaming_run_share = 0;

  // How much more the start of a written run costs than that of a read one, beyond the second level.
  double written_run_factor = 2;
  // Of memory's run cycles, for each page that a walk down the columns of a large operand has to map.
  double written_page_share = 1;
  double read_page_share = 0;
  // For each page of a register tile that has more than the first-level TLB holds.
  double tile_page_cycles = 0;
  // For each row of a register tile's vectors that falls into one set of the first level, once they overflow
  // it.
  double crowded_row_cycles = 0;
  // How far rows a power of two apart crowd the second level when they are prefetched.
  double prefetched_crowding_share = 1;

  // For each row of an output that is cut among threads. Ice Lake's is an estimate, and was not fitted.
  double shared_row_cycles = 50;

  // A cache starts to lose lines at this share of its capacity, and has lost them all this much later.
  double first_miss = 0.48;
  double miss_ramp = 0.62;
};

constexpr Weights ice_lake_weights;
constexpr Weights zen3_weights = {
    .instruction_cycles = 0.01,
    .load_cycles = 0.1,
    .tile_cycles = 1,
    .loop_end_factor = 2.5,
    .finishing_factor = 0.9,
    .exposed_l2 = 0.05,
    .exposed_l3 = 0.69,
    .exposed_memory = 0.79,
    .exposed_prefetched = 0.15,
    .prefetch_crowding = 0.36,
    .exposed_output = 0.32,
    .prefetch_lead_cycles = 500,
    .reduced_write_factor = 0.09,
    .hiding = 0.64,
    .prefetched_line_cycles = 0.54,
    .prefetched_run_share = 0.05,
    .prefetched_page_share = 0.02,
    .scattered_run_share = 0.54,
    .l2_run_factor = 0.5,
    .stream_crowding = 0.02,
    .streaming_run_share = 0.03,
    .written_run_factor = 0.42,
    .written_page_share = 0.26,
    .read_page_share = 1.8,
    .tile_page_cycles = 1.3,
    .crowded_row_cycles = 4,
    .prefetched_crowding_share = 0.2,
    .shared_row_cycles = 350,
    .miss_ramp = 0.87,
};

inline const Weights& weights_of(const Target& target) {
  return target.fit == Fit::Zen3 ? zen3_weights : ice_lake_weights;
}

}  // namespace kirsch::core
