#pragma once

#include "steps/lines.h"

namespace kirsch::core {

// Changes whenever the same Spec may get another cost or another best Impl. The golden schedules hold it to
// that.
constexpr int model_version = 9;

struct Summary {
  i64 cost = 0;
  std::vector<i64> peak;  // For each level.
};

// Throws UnscheduledSpecError for a hole, an overfilled level, or a leaf or move that the target lacks.
Summary summarize(const Schedule& schedule);

struct Row {
  Line line;
  // Absent for a `store`, and where the Impl has a hole.
  std::optional<Summary> summary;
  std::string breakdown;  // "3200 = 800 + _"
  // This line's own part of the whole cost, over all its executions. The rows' shares sum to about the
  // root's cost.
  double share = 0;
  // For each of the Spec's operands, the cache lines that its tile touches, in bytes.
  std::vector<double> footprint_bytes;
};

// One row for each line. Any Impl has a table, even one that has no cost.
std::vector<Row> rows_of(const Schedule& schedule);
enum class LineNumbers : std::uint8_t { IfReferredTo, Always };
std::string print_table(const Schedule& schedule, LineNumbers numbers = LineNumbers::IfReferredTo);

}  // namespace kirsch::core
