#include "target/host.h"

#include <algorithm>
#include <cstdlib>

#include "base/lazy.h"
#include "target/dots.h"
#include "target/features.h"
#include "target/topology.h"

namespace kirsch::core {
namespace {

struct Host {
  std::vector<std::string> features = read_features();
  Fit fit = nearest_fit();
  Topology topology = read_topology();
};

// It takes no lock that a fork could leave held, and is never destroyed, since other threads may compile
// while the process exits.
const Host& host() {
  static const auto* const lazy = new Lazy<Host>;
  return lazy->get([] { return Host(); });
}

bool has_features(std::initializer_list<std::string_view> names) {
  const std::vector<std::string>& features = host().features;
  return std::ranges::all_of(
      names, [&](std::string_view name) { return std::ranges::find(features, name) != features.end(); });
}

}  // namespace

bool can_run(Isa isa) {
  switch (isa) {
    case Isa::Generic:
      return true;
    case Isa::Neon:
      return has_features({"asimd"});
    case Isa::Avx2:
      return has_features({"avx2", "fma", "f16c", "bmi2"});
    case Isa::Avx512:
      return can_run(Isa::Avx2) && has_features({"avx512f", "avx512vl", "avx512dq", "avx512bw"});
  }
  KIRSCH_UNREACHABLE();
}

bool can_run(Dot dot, Isa isa) {
  return can_run(isa) && std::ranges::count(dots_of(isa, host().features), dot, &DotInstruction::dot) != 0;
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
  if (!can_run(isa)) return typical_target(isa);
  Target target = typical_target(isa, host().fit);
  target.features = host().features;
  target.cores = host().topology.cores;
  for (const Cache& cache : host().topology.caches) {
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
  constexpr std::string_view suffix = "+dot";
  const bool has_all_dots = name.ends_with(suffix);
  const std::optional<Isa> isa = isa_named(name.substr(0, name.size() - (has_all_dots ? suffix.size() : 0)));
  if (!isa) return std::nullopt;
  Target target = host_target(*isa);
  target.name = name;
  for (const DotInstruction& each : dot_instructions()) {
    if (each.isa != *isa || each.feature.empty()) continue;
    std::erase(target.features, each.feature);
    if (has_all_dots) target.features.emplace_back(each.feature);
  }
  return target;
}

}  // namespace kirsch::core
