#pragma once

#include <array>
#include <string_view>

namespace kirsch::core {

// The CPU model's numbers that no probe can measure: how far a core's resources overlap. They are fitted to
// timed schedules. The defaults are round guesses, from which a fit from nothing starts.
struct Weights {
  // What an instruction, and a load besides, add even where their ports have time to spare.
  double instruction_cycles = 0.02;
  double load_cycles = 0.2;
  // A broadcast's part of what a load adds.
  double broadcast_share = 1;
  // The further accesses that a vector takes if it straddles two lines.
  double straddling_accesses = 1;
  // To enter and leave a reducing register tile.
  double tile_cycles = 10;
  // To move the pointers on, count and branch, in each pass of a loop.
  double pass_instructions = 4;
  // The end of a long inner loop, in mispredictions: the next tile also starts on cold lines.
  double loop_end_factor = 2;
  // How much of the time of a register tile's epilogue and stores shows.
  double finishing_factor = 1;
  // A step of a minimum or a maximum, in the latencies of an add.
  double extremum_latency = 1;
  // The operations of a register tile whose chain overlaps with the next tile's.
  double overlapped_operations = 64;
  // The share of a fetch that delays the core even when there is arithmetic to hide it behind.
  double exposed_l2 = 0.2;
  double exposed_l3 = 0.5;
  double exposed_memory = 0.5;
  double exposed_prefetched = 0.2;
  // The part of the second level's that is hidden after all, if a register tile has far more arithmetic.
  double dense_hiding = 0.5;
  // What `exposed_prefetched` grows by, as prefetches come to take as long as the arithmetic.
  double prefetch_crowding = 0.2;
  // The same for a reduction's output, beyond the second level.
  double exposed_output = 0.5;
  // In place of CoreCosts::write_factor, for a reduction's output.
  double reduced_write_factor = 1;
  // The share of the arithmetic that a fetch can hide behind.
  double hiding = 0.5;
  // The share of its arithmetic that a tile which waits for memory fails to hide.
  double unhidden_arithmetic = 0.2;
  // For each line of misaligned vectors from beyond the first level.
  double straddling_cycles = 1;
  // To issue a prefetch.
  double prefetched_line_cycles = 1;
  // Of a level's run cycles, for a prefetched run that does not continue the last tile's.
  double scattered_run_share = 0.2;
  // Of the second level's run cycles, for a run that a register tile fetches.
  double l2_run_factor = 1;
  // Of a level's run cycles, to start a run beyond the second level that the hardware then follows.
  double stream_start_factor = 2;
  // What a followed line costs more, as a share, for each followed run past the eighth.
  double stream_crowding = 0.02;
  // Of memory's run cycles, for a run of streaming stores that does not continue the last tile's.
  double streaming_run_share = 0.2;
  // For each further row that a register tile streams, if the rows are a multiple of a page apart.
  double crowded_streaming_cycles = 10;
  // The start of a written run over that of a read one, beyond the second level; and the same for a
  // reduction's.
  double written_run_factor = 1;
  double reduced_run_factor = 1;
  // Of the second level's run cycles, for each store that takes a line of its own.
  double narrow_store_runs = 1;
  // Of memory's run cycles, for each page that a walk down the columns of a large operand has to map.
  double written_page_share = 0.5;
  double read_page_share = 0.5;
  // The same for a strip whose tiles overlap, as a window's do. It waits for each of its pages only once.
  double strip_page_share = 1;
  // For each page of a register tile that has more than the first-level TLB holds.
  double tile_page_cycles = 1;
  // For each row of a register tile's vectors that falls into one set of the first level, once they overflow
  // it.
  double crowded_row_cycles = 1;
  // Of the second level's line cost, for each broadcast whose row has lost its place in the first.
  double exposed_thrashing = 0.5;
  // The share of a set's ways at which such rows start to lose their places.
  double first_thrashing = 0.6;
  // How far rows a power of two apart crowd the second level when they are prefetched.
  double prefetched_crowding_share = 0.5;
  // For each row of an output that is cut among threads.
  double shared_row_cycles = 100;
  // A cache starts to lose lines at this share of its capacity, and has lost them all this much later.
  double first_miss = 0.5;
  double miss_ramp = 0.5;
  // The share of the third level that a kernel can count on, since other cores use it too.
  double l3_share = 0.3;

  bool operator==(const Weights&) const = default;
};

// A weight's name in target files, and the range that they and the fit keep it in.
struct WeightField {
  std::string_view name;
  double Weights::* member;
  double low = 0;
  double high = 0;
};

constexpr auto weight_fields = std::to_array<WeightField>({
    {"instruction_cycles", &Weights::instruction_cycles, 0, 1},
    {"load_cycles", &Weights::load_cycles, 0, 4},
    {"broadcast_share", &Weights::broadcast_share, 0, 4},
    {"straddling_accesses", &Weights::straddling_accesses, 0, 8},
    {"tile_cycles", &Weights::tile_cycles, 0, 500},
    {"pass_instructions", &Weights::pass_instructions, 0, 64},
    {"loop_end_factor", &Weights::loop_end_factor, 0, 100},
    {"finishing_factor", &Weights::finishing_factor, 0, 10},
    {"extremum_latency", &Weights::extremum_latency, 0, 4},
    {"overlapped_operations", &Weights::overlapped_operations, 1, 1024},
    {"exposed_l2", &Weights::exposed_l2, 0, 1},
    {"exposed_l3", &Weights::exposed_l3, 0, 1},
    {"exposed_memory", &Weights::exposed_memory, 0, 1},
    {"exposed_prefetched", &Weights::exposed_prefetched, 0, 1},
    {"dense_hiding", &Weights::dense_hiding, 0, 1},
    {"prefetch_crowding", &Weights::prefetch_crowding, 0, 1},
    {"exposed_output", &Weights::exposed_output, 0, 1},
    {"reduced_write_factor", &Weights::reduced_write_factor, 0, 10},
    {"hiding", &Weights::hiding, 0, 1},
    {"unhidden_arithmetic", &Weights::unhidden_arithmetic, 0, 1},
    {"straddling_cycles", &Weights::straddling_cycles, 0, 50},
    {"prefetched_line_cycles", &Weights::prefetched_line_cycles, 0, 50},
    {"scattered_run_share", &Weights::scattered_run_share, 0, 4},
    {"l2_run_factor", &Weights::l2_run_factor, 0, 20},
    {"stream_start_factor", &Weights::stream_start_factor, 0, 100},
    {"stream_crowding", &Weights::stream_crowding, 0, 1},
    {"streaming_run_share", &Weights::streaming_run_share, 0, 4},
    {"crowded_streaming_cycles", &Weights::crowded_streaming_cycles, 0, 1000},
    {"written_run_factor", &Weights::written_run_factor, 0, 20},
    {"reduced_run_factor", &Weights::reduced_run_factor, 0, 20},
    {"narrow_store_runs", &Weights::narrow_store_runs, 0, 50},
    {"written_page_share", &Weights::written_page_share, 0, 20},
    {"read_page_share", &Weights::read_page_share, 0, 20},
    {"strip_page_share", &Weights::strip_page_share, 0, 100},
    {"tile_page_cycles", &Weights::tile_page_cycles, 0, 100},
    {"crowded_row_cycles", &Weights::crowded_row_cycles, 0, 100},
    {"exposed_thrashing", &Weights::exposed_thrashing, 0, 8},
    {"first_thrashing", &Weights::first_thrashing, 0, 3},
    {"prefetched_crowding_share", &Weights::prefetched_crowding_share, 0, 1},
    {"shared_row_cycles", &Weights::shared_row_cycles, 0, 10000},
    {"first_miss", &Weights::first_miss, 0, 1},
    {"miss_ramp", &Weights::miss_ramp, 0.05, 4},
    {"l3_share", &Weights::l3_share, 0.02, 1},
});
static_assert(sizeof(Weights) == sizeof(double) * weight_fields.size(), "a new weight needs a row above");

}  // namespace kirsch::core
