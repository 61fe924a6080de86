#pragma once

#include <optional>
#include <string>

namespace kirsch::core {

// The processors' worth of time that the process's cgroups allow, rounded up: the least quota from its own
// group to the root, in version 1 or 2. `membership` is the path of /proc/self/cgroup and `mount` that of
// /sys/fs/cgroup.
std::optional<int> cgroup_processor_quota(const std::string& membership, const std::string& mount);

// The processors in the affinity mask, or that quota if it is less.
int usable_processors(const std::string& membership, const std::string& mount);

}  // namespace kirsch::core
