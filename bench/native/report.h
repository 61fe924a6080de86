#pragma once

#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "kirsch_entries.h"
#include "machine.h"
#include "options.h"
#include "peers.h"

namespace bench {

// Prints results as they come, as text or as the JSON lines that docs/benchmark.md describes.
class Report {
 public:
  explicit Report(const Options& options);

  void add_peers(const std::vector<Peer>& peers);
  void add_limits(int threads, const Limits& limits);
  // `contenders` have raced, and hold one for each of `kernels` that compiled.
  void add_rows(const std::string& group, const Problem& problem, const Limits& limits,
                const std::vector<KirschEntry>& kernels, const std::vector<Contender>& contenders);
  // The geometric means and the worst of the rows since the last summary.
  void summarize();

  // Whether a kernel of Kirsch's failed to compile, or gave a wrong result.
  [[nodiscard]] bool has_failures() const { return has_failures_; }

 private:
  struct Score {
    double value;
    std::string shape;
  };

  void write(const std::string& text, const std::string& json);

  const Options& options_;
  std::ofstream file_;
  std::map<std::string, std::vector<Score>> scores_;  // By what they measure; higher is better.
  std::vector<double> compile_ms_;
  int failed_rows_ = 0;
  bool has_failures_ = false;
};

}  // namespace bench
