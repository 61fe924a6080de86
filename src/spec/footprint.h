#pragma once

#include "spec/spec.h"

namespace kirsch::core {

// An operand's tile as runs of contiguous memory. Gaps shorter than a line count as part of a run.
struct Footprint {
  i64 run_bytes = 0;
  double runs = 0;
  i64 run_stride_bytes = 0;  // Between the nearest runs; 0 if there is only one.
  bool is_regular =
      true;          // All runs are that far apart at every run, and none lies before the tile's address.
  double lines = 0;  // The expected number, where the tile's alignment is not known.

  // Whether one pointer can walk the tile, a few lines at each step.
  [[nodiscard]] bool is_prefetchable() const {
    return is_regular && lines > 0 && std::min(runs, lines / runs) <= 16;
  }
};

Footprint footprint_of(const Spec& spec, int operand, int line_bytes);

}  // namespace kirsch::core
