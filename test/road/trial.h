#pragma once

#include <string>
#include <vector>

#include "impl/schedule.h"
#include "support/guarded.h"

namespace kirsch::core {

// Those of AVX-512 and AVX2 that this machine runs. Bochs is slow, and is there only for AVX-512.
std::vector<Isa> runnable_isas();

// Lowers, compiles and calls a schedule, with guarded scratch and packed constants. Returns the message of a
// check that failed, or says what was written out of bounds; else nothing.
std::string run_schedule(const Schedule& schedule, Isa isa, const std::vector<void*>& addresses);

enum class Scheduling : std::uint8_t {
  Searched,
  Completed,
  Random,
  RandomOnToy,
  RunnerUp,  // One of the schedules that tuning would time.
  Mutated,   // The searched chain, with sizes changed and steps dropped or added.
};

// One program and one way to run it.
struct Trial {
  std::string source;
  // The steps, or empty to draw them: then `run_trial` fills them in as it goes.
  std::string chain;
  Scheduling scheduling = Scheduling::Searched;
  Isa isa = Isa::Avx2;
  int threads = 1;
  bool has_all_dots = false;  // Those that only some processors with the instruction set have, too.
  // Caches of a few lines and cheap threads, which make the search cut, pack and share out small problems.
  bool has_tiny_caches = false;
  int alignment_bytes = 64;  // Of each tensor. 0 stands for its element's size, and -1 for any of these.
  Data data = Data::SmallIntegers;
  u64 seed = 0;
  std::optional<i64> samples = std::nullopt;  // How many elements of each output to compare, if not all.
  // A program with dynamic sizes is compiled once, for any values or for a class, and is run at several.
  bool has_size_classes = false;
  double sweep_chance = 0.15;    // As for `random_step`.
  bool may_fail_checks = false;  // Then the call must fail just if the interpreter does.
  bool is_fast = false;          // As under math="fast".
  std::string taken = {};        // The chain with the steps that `search` and `complete` stood for.
  Sizes sizes = {};              // The values of the run that is under way.
  int runs = 0;                  // At values that the program allows.
};

Trial random_trial(u64 seed, Scheduling scheduling, double dynamic_chance = 0);
// With a program of 8- and 16-bit values, on any instruction set that has dots.
Trial random_narrow_trial(u64 seed, Scheduling scheduling, double dynamic_chance = 0);
// With borders, ranges, recurrences or scatters.
Trial random_sweep_trial(u64 seed, Scheduling scheduling, double dynamic_chance = 0);

std::string describe(const Trial& trial);
// Whether this is Bochs, and the trial is not for AVX-512 or its values may meet a BochsFault.
bool is_left_out_in_bochs(const Trial& trial);

// Empty if the compiled program matches the interpreter, touches nothing else, and its printed chain replays
// to the same table; else what went wrong.
std::string run_trial(Trial& trial);

}  // namespace kirsch::core
