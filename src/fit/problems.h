#pragma once

#include <string>

#include "impl/schedule.h"

// The programs that a cost model is fitted to and judged on.
namespace kirsch::core {

struct FitProblem {
  std::string source;  // `.kir`
  int threads = 1;
};

// Large is a permutation, or a contraction of up to eight indices, whose tensors mostly come from memory.
enum class ProblemKind : std::uint8_t { Matmul, Convolution, Einsum, Reduction, Elementwise, Stages, Large };

// A problem that takes from microseconds to some tens of milliseconds, on one thread or on `threads`. The
// same arguments give the same problem on every machine.
FitProblem draw_problem(ProblemKind kind, u64 seed, int threads);

// Its constants are taken to be finite.
Schedule start_of(const FitProblem& problem, const Target& target);

}  // namespace kirsch::core
