#include "target/thread_speeds.h"

#include <algorithm>
#include <cmath>

#include "base/small_vector.h"

namespace kirsch::core {
namespace {

constexpr double rounding = 1e-9;

struct Team {
  double threads = 0;
  double speed = 1;
};

SmallVector<Team, 4> teams_of(int threads, const Target& target) {
  int cores = 0;
  int hardware_threads = 0;
  for (const CoreKind& kind : target.cores) {
    cores += kind.count;
    hardware_threads += kind.count * kind.threads_per_core;
  }
  if (threads > hardware_threads) return {{static_cast<double>(threads), 1}};
  SmallVector<Team, 4> teams;
  int firsts = std::min(threads, cores);
  int siblings = threads - firsts;
  for (const CoreKind& kind : target.cores) {
    const double speed = &kind == target.cores.data() ? 1 : target.core.slow_core_speed;
    const int used = std::min(firsts, kind.count);
    const int further = std::min(siblings, used * (kind.threads_per_core - 1));
    const int shared = std::min(further, used);
    firsts -= used;
    siblings -= further;
    if (used > shared) teams.push_back({static_cast<double>(used - shared), speed});
    const double sharers = shared + further;
    if (shared > 0) teams.push_back({sharers, speed * target.core.shared_core_speed * shared / sharers});
  }
  return teams;
}

}  // namespace

double rounds_of_tiles(i64 tiles, int threads, const Target& target) {
  const SmallVector<Team, 4> teams = teams_of(threads, target);
  if (teams.size() == 1) return static_cast<double>(ceil_div(tiles, threads)) / teams[0].speed;
  double total_speed = 0;
  for (const Team team : teams) total_speed += team.threads * team.speed;
  // The first time at which some team finishes a tile, and all are done. Any team does within its next two.
  const double even = static_cast<double>(tiles) / total_speed;
  double best = even + (2 / std::ranges::min(teams, {}, &Team::speed).speed);
  const double latest = best;
  for (const Team last : teams) {
    for (int more = 0; more <= 2 + (latest - even); ++more) {
      const double time = (std::floor(even * last.speed) + more) / last.speed;
      double done = 0;
      for (const Team team : teams) done += team.threads * std::floor((time * team.speed) + rounding);
      if (done >= static_cast<double>(tiles)) best = std::min(best, time);
    }
  }
  return best;
}

}  // namespace kirsch::core
