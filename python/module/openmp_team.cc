#include "openmp_team.h"

#include <dlfcn.h>

#include "runtime/float_mode.h"

namespace kirsch::python {

std::optional<OpenMpTeam> OpenMpTeam::of_library(const char* path, int threads) {
  // It is never closed, so the functions stay.
  void* const library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return std::nullopt;
  // In the loader's order, since a preloaded runtime takes the place of the library's own.
  const auto find = [&]<class Function>(const char* name, Function& function) {
    void* const own = dlsym(library, name);
    void* const global = dlsym(RTLD_DEFAULT, name);
    function = reinterpret_cast<Function>(global != nullptr ? global : own);
    return own != nullptr;
  };
  OpenMpTeam team;
  team.threads_ = threads;
  const bool has_all = find("GOMP_parallel", team.parallel_) &&
                       find("omp_get_thread_num", team.own_number_) &&
                       find("omp_get_num_threads", team.team_size_);
  return has_all ? std::optional(team) : std::nullopt;
}

void OpenMpTeam::run(int count, void (*task)(void*, int), void* context) {
  if (count <= 1) {
    if (count == 1) task(context, 0);
    return;
  }
  const core::FloatMode callers_mode = core::current_float_mode();
  auto share = [&] {
    const core::FloatMode own_mode = core::current_float_mode();
    core::adopt_float_mode(callers_mode);
    for (int number = own_number_(), step = team_size_(); number < count; number += step)
      task(context, number);
    core::adopt_float_mode(own_mode);
  };
  // The whole team takes part, however few the tasks: GNU's runtime ends the threads that a region leaves
  // out.
  parallel_([](void* body) { (*static_cast<decltype(share)*>(body))(); }, &share, threads_, 0);
}

}  // namespace kirsch::python
