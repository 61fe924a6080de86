#include "tune/benchmark.h"

#include <cmath>
#include <cstring>
#include <numeric>

#include "code/code_cache.h"
#include "runtime/scratch.h"
#include "target/host.h"
#include "tune/timer.h"

namespace kirsch::core {
namespace {

constexpr double benchmark_round_seconds = 2e-3;

// A probe's rate in each of the kernel's rounds.
class Gauge {
 public:
  explicit Gauge(const Probe& probe) : timer_(probe.run, benchmark_round_seconds / 2), units_(probe.units) {}

  void measure() { rates_.push_back(units_ / timer_.round()); }
  // The upper quartile: a disturbed probe must not make the kernel look good.
  [[nodiscard]] double rate() const {
    std::vector<double> sorted = rates_;
    std::ranges::sort(sorted);
    return sorted[sorted.size() * 3 / 4];
  }

 private:
  Timer timer_;
  double units_;
  std::vector<double> rates_;
};

}  // namespace

Isa yardstick_isa(const Target& target) {
  const Isa isa = running_isa(target);
  if (isa != Isa::Generic) return isa;
  for (const Isa native : {Isa::Avx512, Isa::Avx2, Isa::Neon}) {
    if (can_run(native)) return native;
  }
  return isa;
}

Benchmark benchmark(const std::function<void()>& call, const Demand& demand, Cores cores, double seconds) {
  // Past the caches, more memory changes nothing.
  const auto bytes = static_cast<i64>(std::clamp(demand.bytes(), 4096.0 * cores.threads, 0x1p29));
  const AlignedBuffer memory(bytes);
  std::memset(memory.data(), 1, bytes);
  const int eighths = static_cast<int>(std::lround(8 * demand.written_bytes / std::max(demand.bytes(), 1.0)));
  const int common = std::gcd(eighths, 8);
  const int writes = eighths / common;
  const int reads = (8 / common) - writes;

  Timer kernel(call, benchmark_round_seconds);
  Gauge arithmetic(instruction_probe(cores, Strain::MultiplyAdd));
  // Which way of sweeping is the fastest depends on the size and the machine.
  std::vector<Gauge> passes;
  for (const ProbePass& pass : {ProbePass{reads, writes, true, 4}, ProbePass{reads, writes, false, 4},
                                ProbePass{8 - eighths, eighths}}) {
    passes.emplace_back(pass_probe(cores, {memory.data(), bytes}, pass));
  }
  const double end = now_seconds() + seconds;
  const std::size_t least_rounds = kernel.latest() > seconds ? 1 : 3;
  while (kernel.rounds().size() < least_rounds || now_seconds() < end) {
    kernel.round();
    arithmetic.measure();
    for (Gauge& pass : passes) pass.measure();
  }

  Benchmark result{.seconds = median_of(kernel.rounds()),
                   .best_seconds = std::ranges::min(kernel.rounds()),
                   .rounds = static_cast<int>(kernel.rounds().size()),
                   .peak_lane_slots_per_second = arithmetic.rate() * vector_bytes_of(cores.isa) / 4,
                   .peak_bytes_per_second = std::ranges::max(passes, {}, &Gauge::rate).rate()};
  result.arithmetic_share = demand.lane_slots / result.seconds / result.peak_lane_slots_per_second;
  result.memory_share = demand.bytes() / result.seconds / result.peak_bytes_per_second;
  return result;
}

}  // namespace kirsch::core
