#pragma once

#include "front/kir.h"
#include "report/effort.h"

namespace kirsch::core {

// Something that slows a statement down.
struct Remark {
  std::string statement;
  double cycles = 0;        // Of the code that it is about; for what is computed again, of that work alone.
  std::string text;         // A sentence that names the statement, with no full stop.
  std::string advice = {};  // Another, or empty.
  // Tensors that might be better in the other order. `remarks_on` tries that, and gives it as advice if it
  // pays.
  std::vector<std::string> misplaced = {};
  bool needs_advice = false;  // Without any, it is not worth reading.
  double share = 0;           // Set by `remarks_on`.
};

// Those that concern a fair share of the cycles, the largest first. A toy target has none.
std::vector<Remark> remarks_on(const Schedule& schedule, const Effort& effort);

// For a terminal.
std::string print_remarks(const std::vector<Remark>& remarks, const StatementLines& lines,
                          std::size_t columns);

}  // namespace kirsch::core
