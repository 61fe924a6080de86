#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

// What Bochs 2.7 gets wrong, so that tests can leave out just those cases there. test/emulated/bochs_test.cc
// shows each fault in one instruction.
namespace kirsch::core {

enum class BochsFault : std::uint8_t {
  InsertByteDisplacement,
  ExtractWordDisplacement,
  HighVectorIndex,
  ShiftRightBy64,
  HalfTie,
  LargeDoubleToU64,
  DiagonalArctan2,
};

// Whether KIRSCH_TEST_IN_BOCHS is set, as `make test-emulated` does in its guest.
bool is_in_bochs();

// How many of `count` random seeds to try: all, but a third in Bochs, which is a hundred times slower.
std::int64_t affordable_seeds(std::int64_t count);

// The fault that a line of `list_x86` meets whatever its registers hold, if any.
std::optional<BochsFault> bochs_fault_of(std::string_view instruction);

// Counts one case as left out. The counts, names and reasons are printed when the program ends.
void count_skip(BochsFault fault);

}  // namespace kirsch::core
