#include "target/topology.h"

#include <hwloc.h>

#include <algorithm>
#include <memory>

#include "runtime/forks.h"

namespace kirsch::core {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

int cores_within(hwloc_topology_t machine, hwloc_const_cpuset_t threads) {
  return std::max(hwloc_get_nbobjs_inside_cpuset_by_type(machine, threads, HWLOC_OBJ_CORE), 1);
}

// Adds the cores that have these hardware threads, as the first of them is.
void add_core_kind(hwloc_topology_t machine, hwloc_const_cpuset_t threads, Topology& topology) {
  const hwloc_obj* const first = hwloc_get_obj_inside_cpuset_by_type(machine, threads, HWLOC_OBJ_PU, 0);
  if (first == nullptr) return;
  CoreKind kind{cores_within(machine, threads)};
  for (const hwloc_obj* above = first; above != nullptr; above = above->parent) {
    if (above->type == HWLOC_OBJ_CORE) kind.threads_per_core = hwloc_bitmap_weight(above->cpuset);
    if (hwloc_obj_type_is_dcache(above->type) == 0) continue;
    const auto& cache = above->attr->cache;
    const auto level = static_cast<int>(cache.depth);
    if (level == l2_level) kind.cores_per_l2 = cores_within(machine, above->cpuset);
    if (level == l3_level) kind.cores_per_l3 = cores_within(machine, above->cpuset);
    if (topology.cores.empty() && level <= l3_level && cache.size > 0)
      topology.caches.push_back({level, static_cast<i64>(cache.size), std::max(cache.associativity, 0)});
  }
  topology.cores.push_back(kind);
}

}  // namespace

Topology read_topology() {
  const auto no_fork = delay_forks();
  hwloc_topology_t machine = nullptr;
  if (hwloc_topology_init(&machine) != 0) return {};
  const std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)> owner(machine,
                                                                                 hwloc_topology_destroy);
  // That component would run this thread on each processor in turn, to learn what Linux has already told.
  hwloc_topology_set_components(machine, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  if (hwloc_topology_load(machine) != 0) return {};

  Topology topology;
  // hwloc ranks the kinds from the slowest.
  const int kinds = hwloc_cpukinds_get_nr(machine, 0);
  const Bitmap threads(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  for (int kind = kinds - 1; kind >= 0; --kind) {
    if (hwloc_cpukinds_get_info(machine, kind, threads.get(), nullptr, nullptr, nullptr, 0) != 0) continue;
    add_core_kind(machine, threads.get(), topology);
  }
  if (topology.cores.empty()) add_core_kind(machine, hwloc_topology_get_topology_cpuset(machine), topology);
  return topology;
}

}  // namespace kirsch::core
