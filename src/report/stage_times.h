#pragma once

#include <string>
#include <vector>

namespace kirsch::core {

struct StageTime {
  std::vector<std::string> names;  // The most telling first.
  double seconds = 0;
  double model_seconds = -1;  // Negative if the model gives none.
};

// What `profile` shows.
struct StageTimes {
  std::vector<StageTime> stages;
  std::string heading = "statements";  // Of the names' column.
  std::vector<std::string> notes = {};

  // It has a modelled time only if each stage does.
  [[nodiscard]] StageTime total() const;
};

// A row for each stage, one for the total, and a line for each note. No newline ends it.
std::string print_stage_times(const StageTimes& times);

}  // namespace kirsch::core
