#include "runtime/thread_count.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <string_view>

#include "runtime/thread_pool.h"

namespace kirsch::core {
namespace {

// No limit is written "max" in version 2 and -1 in version 1.
std::optional<int> quota_of_group(const std::string& folder) {
  i64 quota = 0;
  i64 period = 0;
  if (std::ifstream version2(folder + "/cpu.max"); version2) {
    version2 >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<i64>(ceil_div(quota, period), max_pool_threads));
}

int processors_in_affinity_mask() {
  std::array<cpu_set_t, 8> mask{};
  if (sched_getaffinity(0, sizeof(mask), mask.data()) == 0) return CPU_COUNT_S(sizeof(mask), mask.data());
  return static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

}  // namespace

std::optional<int> cgroup_processor_quota(const std::string& membership, const std::string& mount) {
  std::optional<int> least;
  std::ifstream lines(membership);
  // A line is "number:controllers:/path", with no controllers in version 2.
  for (std::string line; std::getline(lines, line);) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    std::string folder = fmt::format("{}/{}{}", mount, controllers, line.substr(second + 1));
    for (; folder.size() >= mount.size(); folder.resize(folder.rfind('/'))) {
      if (const auto quota = quota_of_group(folder)) least = std::min(*quota, least.value_or(*quota));
      if (folder.size() == mount.size()) break;
    }
  }
  return least;
}

int usable_processors(const std::string& membership, const std::string& mount) {
  const int quota = cgroup_processor_quota(membership, mount).value_or(max_pool_threads);
  return std::clamp(processors_in_affinity_mask(), 1, quota);
}

int default_thread_count() {
  if (const char* variable = std::getenv("KIRSCH_NUM_THREADS"); variable != nullptr && *variable != '\0') {
    const std::string_view text = variable;
    int count = 0;
    const char* const end = std::from_chars(text.begin(), text.end(), count).ptr;
    if (end != text.end() || count < 1 || count > max_pool_threads) {
      refuse("KIRSCH_NUM_THREADS is '{}', and must be a number from 1 to {}", text, max_pool_threads);
    }
    return count;
  }
  return usable_processors("/proc/self/cgroup", "/sys/fs/cgroup");
}

}  // namespace kirsch::core
