#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "options.h"
#include "problem.h"
#include "race.h"

namespace bench {

// One of Kirsch's kernels for a Problem.
struct KirschEntry {
  std::string variant;                 // "search", "tuned", or "#1" for the first --schedule.
  std::optional<Contender> contender;  // Named as the variant.
  std::string error;                   // Why there is no contender.
  double compile_ms = 0;               // From the program's text to callable code, with constants packed.
  std::size_t scratch_bytes = 0;
  std::string chain;
};

std::vector<KirschEntry> enter_kirsch(const Problem& problem, const Options& options);

}  // namespace bench
