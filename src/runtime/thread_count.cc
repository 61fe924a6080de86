#include "runtime/thread_count.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string_view>

#include "runtime/affinity.h"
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
  if (const auto mask = process_mask()) return CPU_COUNT_S(sizeof(*mask), mask->data());
  return static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

bool lists_cpu(const std::string& controllers) {
  return ("," + controllers + ",").find(",cpu,") != std::string::npos;
}

// In version 1, the mount's name has the controllers in an order of its own.
std::string cpu_hierarchy(const std::string& mount) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(mount, ignored)) {
    if (lists_cpu(entry.path().filename())) return entry.path();
  }
  return mount + "/cpu";
}

// The variable lists a count for each level of nesting. Other libraries read it too, so a value that is not
// valid is theirs to report.
std::optional<int> openmp_thread_count() {
  const char* const variable = std::getenv("OMP_NUM_THREADS");
  std::istringstream text(variable == nullptr ? "" : variable);
  int count = 0;
  char next = ',';
  if (!(text >> count) || count < 1 || (text >> next, next != ',')) return std::nullopt;
  return std::min(count, max_pool_threads);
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
    if (!controllers.empty() && !lists_cpu(controllers)) continue;
    std::string folder = (controllers.empty() ? mount : cpu_hierarchy(mount)) + line.substr(second + 1);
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
  if (const std::optional<int> count = openmp_thread_count()) return *count;
  return usable_processors("/proc/self/cgroup", "/sys/fs/cgroup");
}

}  // namespace kirsch::core
