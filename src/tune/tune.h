#pragma once

#include <functional>
#include <string>
#include <vector>

#include "interpret/interpret.h"
#include "schedule/search.h"
#include "tune/workload.h"

namespace kirsch::core {

// Compiles a complete schedule, with its constants taken from `addresses` (one for each tensor of the
// Graph), and returns a function that calls the kernel once on those tensors.
using Binder = std::function<std::function<void()>(const Schedule& schedule, TensorAddresses addresses)>;

struct TuneProgress {
  double fraction = 0;  // Of the budget.
  int timed = 0;
  int candidates = 0;
  double best_seconds = 0;  // 0 until one is timed.
};

struct TuneOptions {
  double budget_seconds = 10;
  int max_candidates = 64;
  SearchOptions search;  // Its `poll` is also called between kernel calls, and may throw to stop.
  // For each tensor of the Graph, or empty. An input or constant without an address gets generated data.
  // Outputs always go to tuning's own memory.
  std::vector<void*> addresses;
  std::function<void(const TuneProgress&)> progress;
};

struct Candidate {
  Schedule schedule;
  i64 cost = 0;
  double seconds = 0;  // For one call.
  int rounds = 0;      // How many times it was timed.
};

struct Tuning {
  // Those that were timed, by rising cost: the first is what the search alone gives.
  std::vector<Candidate> candidates;
  std::size_t winner = 0;
  // The winner and the first candidate, timed again side by side. A winner that loses there is not kept.
  double seconds = 0;
  double untuned_seconds = 0;
  Workload::Check check;  // How much of each candidate's result was checked.

  [[nodiscard]] const Schedule& schedule() const { return candidates[winner].schedule; }
};

// Times the best ways to finish the holes of `start`, and checks each one's result. It stores nothing.
Tuning tune(const Schedule& start, const Binder& bind, const TuneOptions& options = {});

}  // namespace kirsch::core
