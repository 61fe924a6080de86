#pragma once

#include <kirsch/kernel.hpp>
#include <optional>

namespace kirsch::python {

// Runs tasks on the threads of another library's OpenMP runtime, so that no second pool spins beside them.
// GNU's, LLVM's and Intel's runtimes all have the entry points that it uses.
class OpenMpTeam final : public ThreadPool {
 public:
  // Of the runtime that this shared library uses, if it is loaded and uses one.
  static std::optional<OpenMpTeam> of_library(const char* path, int threads);

  void run(int count, void (*task)(void* context, int number), void* context) override;

 private:
  OpenMpTeam() = default;

  void (*parallel_)(void (*body)(void*), void* data, unsigned threads, unsigned flags) = nullptr;
  int (*own_number_)() = nullptr;
  int (*team_size_)() = nullptr;
  int threads_ = 1;
};

}  // namespace kirsch::python
