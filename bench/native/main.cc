// Races Kirsch's matmuls and convolutions against vendor libraries.

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "kirsch_entries.h"
#include "options.h"
#include "peers.h"
#include "report.h"

namespace bench {
namespace {

std::vector<Peer> load_peers(const Options& options) {
  // OpenMP's workers spin for 200 ms by default. This still bridges back-to-back calls, and lets the next
  // contender start soon.
  setenv("KMP_BLOCKTIME", "2", 1);
  const auto is_wanted = [&](const char* name) { return std::ranges::count(options.peers, name) > 0; };
  const bool is_matmul = options.suite == "matmul";
  std::vector<Peer> peers;
  if (is_matmul && is_wanted("mkl")) peers.push_back(load_mkl());
  if (is_wanted("onednn")) peers.push_back(load_onednn());
  if (is_matmul && is_wanted("openblas")) peers.push_back(load_openblas());
  if (is_matmul && is_wanted("libxsmm")) peers.push_back(load_xsmm());
  return peers;
}

std::vector<Contender> gather_contenders(const Problem& problem, const std::vector<KirschEntry>& kernels,
                                         const std::vector<Peer>& peers) {
  std::vector<Contender> contenders;
  for (const KirschEntry& kernel : kernels) {
    if (kernel.contender) contenders.push_back(*kernel.contender);
  }
  for (const Peer& peer : peers) {
    if (peer.enter) std::ranges::move(peer.enter(problem), std::back_inserter(contenders));
  }
  return contenders;
}

int run_benchmark(const Options& options) {
  setenv("KIRSCH_CACHE", "off", 1);
  Report report(options);
  std::vector<Peer> peers;
  if (options.suite != "limits") {
    peers = load_peers(options);
    report.add_peers(peers);
  }
  for (const int threads : options.threads) {
    Limits limits = measure_limits(threads);
    report.add_limits(threads, limits);
    for (const Precision precision : options.precisions) {
      for (const auto& [group, shape] : options.shapes) {
        Problem problem(shape, precision, threads);
        const std::vector<KirschEntry> kernels = enter_kirsch(problem, options);
        std::vector<Contender> contenders = gather_contenders(problem, kernels, peers);
        race(problem, contenders, options.pace);
        revisit_peak(limits, threads);
        report.add_rows(group, problem, limits, kernels, contenders);
      }
      report.summarize();
    }
  }
  return report.has_failures() ? 1 : 0;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    return bench::run_benchmark(bench::parse_options(argc, argv));
  } catch (const std::exception& error) {
    fmt::print(stderr, "kirsch_bench: {}\n", error.what());
    return 1;
  }
}
