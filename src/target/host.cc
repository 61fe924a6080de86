#include "target/host.h"

#include <cstdlib>
#include <fstream>

namespace kirsch::core {
namespace {

struct Cache {
  int level = 0;
  i64 bytes = 0;
  int ways = 0;
};

// The data caches of the first processor, as Linux reports them; none elsewhere.
std::vector<Cache> read_caches() {
  std::vector<Cache> caches;
  for (int number = 0;; ++number) {
    const std::string folder = fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}/", number);
    std::string type;
    if (!(std::ifstream(folder + "type") >> type)) return caches;
    Cache cache;
    char unit = 0;
    std::ifstream(folder + "level") >> cache.level;
    std::ifstream(folder + "size") >> cache.bytes >> unit;
    std::ifstream(folder + "ways_of_associativity") >> cache.ways;
    cache.bytes <<= unit == 'M' ? 20 : unit == 'K' ? 10 : 0;
    if (type != "Instruction" && cache.bytes > 0 && cache.level >= l1_level && cache.level <= l3_level) {
      caches.push_back(cache);
    }
  }
}

Fit host_fit() {
#if defined(__x86_64__)
  if (__builtin_cpu_is("amd")) return Fit::Zen3;
#endif
  return Fit::IceLake;
}

}  // namespace

bool can_run(Isa isa) {
#if defined(__x86_64__)
  const bool has_avx2 =
      __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
  if (isa == Isa::Avx2) return has_avx2;
  if (isa == Isa::Avx512) {
    return has_avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  }
#elif defined(__aarch64__)
  if (isa == Isa::Neon) return true;
#endif
  return isa == Isa::Generic;
}

Isa host_isa() {
  const char* forced = std::getenv("KIRSCH_ISA");
  if (forced != nullptr && *forced != '\0') {
    const std::optional<Isa> isa = isa_named(forced);
    if (!isa) refuse("KIRSCH_ISA is '{}'; it must be avx512, avx2, neon or generic", forced);
    if (!can_run(*isa)) refuse("KIRSCH_ISA is '{}', which this processor cannot run", forced);
    return *isa;
  }
  for (const Isa isa : {Isa::Avx512, Isa::Avx2, Isa::Neon}) {
    if (can_run(isa)) return isa;
  }
  return Isa::Generic;
}

Target host_target(Isa isa) {
  static const std::vector<Cache> caches = read_caches();
  if (!can_run(isa)) return typical_target(isa);
  Target target = typical_target(isa, host_fit());
  for (const Cache& cache : caches) {
    target.levels[cache.level].capacity = cache.bytes;
    if (cache.ways > 0) target.levels[cache.level].ways = cache.ways;
  }
  for (int level = l2_level; level <= l3_level; ++level) {
    target.levels[level].capacity =
        std::max(target.levels[level].capacity, target.levels[level - 1].capacity);
  }
  return target;
}

std::optional<Target> target_named(std::string_view name) {
  if (name == "toy") return toy_target();
  if (name == "host") return host_target(host_isa());
  if (const std::optional<Isa> isa = isa_named(name)) return host_target(*isa);
  return std::nullopt;
}

}  // namespace kirsch::core
