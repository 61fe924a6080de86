#pragma once

#include "target/target.h"

namespace kirsch::core {

struct Cache {
  int level = 0;
  i64 bytes = 0;
  int ways = 0;  // 0 if unknown.
};

struct Topology {
  std::vector<CoreKind> cores;  // The fastest first.
  std::vector<Cache> caches;    // The data caches of a core of the first kind.
};

// What hwloc finds of the cores that this process's cgroup allows. What the system does not say is left out.
Topology read_topology();

}  // namespace kirsch::core
