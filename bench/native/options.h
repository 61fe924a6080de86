#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "problem.h"
#include "race.h"
#include "shapes.h"

namespace bench {

struct Options {
  std::string suite = "matmul";  // Or "conv", or "limits" for the machine's limits alone.
  std::vector<ListedShape> shapes;
  std::vector<Precision> precisions;
  std::vector<int> threads{1};
  std::vector<std::string> peers{"mkl", "onednn", "openblas", "libxsmm"};
  std::vector<std::string> schedules;
  double tune_seconds = 0;
  Pace pace{.turn_seconds = 0.01, .row_seconds = 1.5, .least_rounds = 7, .drop_factor = 1.6};
  bool show_schedules = false;
  bool json = false;
  std::string output;
};

// Exits after --help, or with status 2 after a wrong call.
Options parse_options(int argc, char** argv);

}  // namespace bench
