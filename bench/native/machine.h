#pragma once

#include "problem.h"

namespace bench {

// Whether KIRSCH_ISA holds this run, the peers included, to AVX2.
bool held_to_avx2();

// What this machine can do on some number of threads, as the best of a few short runs.
struct Limits {
  double f32_flops;   // A second, from independent FMAs on the widest vectors; 0 without AVX2.
  double copy_bytes;  // A second, read and written, between arrays larger than the caches.

  [[nodiscard]] double flops(Precision precision) const { return f32_flops * 4 / element_bytes(precision); }
};

Limits measure_limits(int threads);

// Raises the peak if a brief run now beats it, since a shared machine's clock drifts.
void revisit_peak(Limits& limits, int threads);

}  // namespace bench
