#include "report.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace bench {
namespace {

using Json = nlohmann::ordered_json;

constexpr int result_format_version = 1;

std::string processor_name() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
  }
  return "unknown";
}

std::string short_time(double seconds) {
  if (seconds < 1e-6) return fmt::format("{:.1f}ns", seconds * 1e9);
  if (seconds < 1e-3) return fmt::format("{:.1f}us", seconds * 1e6);
  return fmt::format("{:.2f}ms", seconds * 1e3);
}

const Contender* find_contender(const std::vector<Contender>& contenders, const std::string& name) {
  const auto found = std::ranges::find(contenders, name, &Contender::name);
  return found == contenders.end() ? nullptr : &*found;
}

// The peer against which `subject` does worst.
const Contender* fastest_peer(const std::vector<Contender>& contenders, const Contender& subject) {
  const Contender* best = nullptr;
  for (const Contender& peer : contenders) {
    if (peer.side != Side::Peer || peer.rounds.empty()) continue;
    if (best == nullptr || speedup(subject, peer) < speedup(subject, *best)) best = &peer;
  }
  return best;
}

}  // namespace

Report::Report(const Options& options) : options_(options) {
  if (options.output.empty()) return;
  file_.open(options.output, std::ios::app);
  if (!file_) throw std::runtime_error("cannot write " + options.output);
}

void Report::write(const std::string& text, const std::string& json) {
  const std::string& shown = options_.json ? json : text;
  if (!shown.empty()) fmt::print("{}\n", shown);
  std::fflush(stdout);
  if (file_.is_open() && !json.empty()) file_ << json << std::endl;
}

void Report::add_peers(const std::vector<Peer>& peers) {
  Json record{{"kind", "peers"}, {"format", result_format_version}, {"suite", options_.suite}};
  std::string text = "# peers:";
  for (const Peer& peer : peers) {
    record["versions"][peer.name] = peer.enter ? Json(peer.version) : Json();
    text += fmt::format(" {} {};", peer.name, peer.enter ? peer.version : "MISSING");
  }
  write(text, record.dump());
}

void Report::add_limits(int threads, const Limits& limits) {
  const Json record{
      {"kind", "limits"},   {"processor", processor_name()}, {"isa", held_to_avx2() ? "avx2" : "host"},
      {"threads", threads}, {"f32_flops", limits.f32_flops}, {"copy_bytes", limits.copy_bytes}};
  write(fmt::format("# {} thread(s){}: FMA peak {:.1f} GFLOP/s in f32, copy {:.1f} GB/s", threads,
                    held_to_avx2() ? ", AVX2" : "", limits.f32_flops / 1e9, limits.copy_bytes / 1e9),
        record.dump());
}

void Report::add_rows(const std::string& group, const Problem& problem, const Limits& limits,
                      const std::vector<KirschEntry>& kernels, const std::vector<Contender>& contenders) {
  const std::string shape = to_string(problem.shape);
  std::string peer_rates;
  Json peer_seconds = Json::object();
  for (const Contender& peer : contenders) {
    if (peer.side != Side::Peer) continue;
    peer_seconds[peer.name] = peer.fault.empty() ? Json(peer.seconds()) : Json();
    peer_rates += peer.fault.empty()
                      ? fmt::format(" {}={:.0f}", peer.name, problem.flops() / peer.seconds() / 1e9)
                      : fmt::format(" {}=WRONG({})", peer.name, peer.fault);
  }

  for (const KirschEntry& kernel : kernels) {
    Json row{{"kind", "row"},
             {"suite", options_.suite},
             {"group", group},
             {"name", shape},
             {"dtype", type_name(problem.precision)},
             {"threads", problem.threads},
             {"isa", held_to_avx2() ? "avx2" : "host"},
             {"variant", kernel.variant},
             {"peer_seconds", peer_seconds}};
    std::string text = fmt::format("{:<{}} {} t{} ", shape, options_.suite == "conv" ? 22 : 14,
                                   type_name(problem.precision), problem.threads);
    if (kernels.size() > 1) text += fmt::format("{:<7}", kernel.variant);
    const Contender* ours = find_contender(contenders, kernel.variant);
    if (const std::string error = ours != nullptr ? ours->fault : kernel.error; !error.empty()) {
      row["error"] = error;
      write(text + (ours != nullptr ? "WRONG: " : "FAILED: ") + error + " |" + peer_rates, row.dump());
      has_failures_ = true;
      ++failed_rows_;
      continue;
    }

    if (const Contender* peer = fastest_peer(contenders, *ours)) {
      const double ratio = speedup(*ours, *peer);
      row.update({{"ratio", ratio}, {"fastest_peer", peer->name}});
      text += fmt::format("{:5.2f}x ", ratio);
      scores_[kernel.variant + " / fastest peer"].push_back({ratio, shape});
    }
    const double seconds = ours->seconds();
    const double peak_share = problem.flops() / seconds / limits.flops(problem.precision);
    const double copy_share = problem.bytes() / seconds / limits.copy_bytes;
    row.update({{"seconds", seconds},
                {"peak_share", peak_share},
                {"copy_share", copy_share},
                {"compile_ms", kernel.compile_ms},
                {"scratch_bytes", kernel.scratch_bytes},
                {"schedule", kernel.chain}});
    text += fmt::format("{:>8} {:5.1f}GF peak {:2.0f}% copy {:3.0f}% compile {:5.1f}ms scratch {:>4}K",
                        short_time(seconds), problem.flops() / seconds / 1e9, 100 * peak_share,
                        100 * copy_share, kernel.compile_ms, (kernel.scratch_bytes + 1023) / 1024);
    if (kernel.variant == "search") compile_ms_.push_back(kernel.compile_ms);
    if (const Contender* untuned = find_contender(contenders, "search");
        kernel.variant == "tuned" && untuned != nullptr && untuned->fault.empty()) {
      const double ratio = speedup(*untuned, *ours);
      row["untuned_ratio"] = ratio;
      text += fmt::format(" untuned/tuned {:.2f}", ratio);
      scores_["untuned / tuned"].push_back({ratio, shape});
    }
    if (&kernel == &kernels.front() && !peer_rates.empty()) text += " |" + peer_rates;
    if (options_.show_schedules && !kernel.variant.starts_with('#')) text += "\n    " + kernel.chain;
    write(text, row.dump());
  }
}

void Report::summarize() {
  for (const auto& [what, scores] : scores_) {
    if (scores.size() < 2) continue;
    double logs = 0;
    for (const Score& score : scores) logs += std::log(score.value);
    const Score worst = std::ranges::min(scores, {}, &Score::value);
    write(fmt::format("# {}: geometric mean {:.3f} of {}, worst {:.2f} at {}", what,
                      std::exp(logs / static_cast<double>(scores.size())), scores.size(), worst.value,
                      worst.shape),
          "");
  }
  if (compile_ms_.size() > 1) {
    write(fmt::format("# compile: median {:.1f} ms, worst {:.1f} ms", median(compile_ms_),
                      std::ranges::max(compile_ms_)),
          "");
  }
  if (failed_rows_ > 0) write(fmt::format("# {} row(s) FAILED, and are in no mean", failed_rows_), "");
  scores_.clear();
  compile_ms_.clear();
  failed_rows_ = 0;
}

}  // namespace bench
