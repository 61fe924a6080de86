// kirsch_emitted_c FILE.kir...
// Runs each program's schedule as standalone C and through the JIT, on one thread and in alternating rounds.
// CC names the compiler, and KIRSCH_ISA the instruction set.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iterator>

#include "emit/standalone_kernel.h"
#include "emit/x86.h"
#include "front/kir.h"
#include "runtime/c_library.h"
#include "runtime/scratch.h"
#include "runtime/thread_pool.h"
#include "schedule/search.h"
#include "support/guarded.h"
#include "target/host.h"

namespace kirsch::core {
namespace {

double seconds_of(const std::function<void()>& work, int calls = 1) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < calls; ++i) work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
}

// The median, over the rounds, of the first's speed over the second's.
double speed_ratio(const std::function<void()>& first, const std::function<void()>& second) {
  constexpr int rounds = 11;
  constexpr double turn_seconds = 0.005;
  const int calls = 1 + static_cast<int>(turn_seconds / seconds_of(second));
  std::array<double, rounds> ratios{};
  for (double& ratio : ratios) {
    const double first_seconds = seconds_of(first, calls);
    ratio = seconds_of(second, calls) / first_seconds;
  }
  std::ranges::sort(ratios);
  return ratios[rounds / 2];
}

double race(const std::filesystem::path& path) {
  std::ifstream file(path);
  if (!file) refuse("cannot read '{}'", path.string());
  const Graph graph =
      at_typical_sizes(KirProgram({std::istreambuf_iterator<char>(file), {}}, path).elaborate());
  const StandaloneKernel kernel =
      standalone_kernel_of(search(unscheduled(graph, host_target(host_isa()), 1)));
  GuardedTensors tensors(graph, 0);
  std::vector<u64> parameters;
  std::vector<u64> buffers;
  for (void* address : tensors.addresses()) {
    if (address == nullptr) continue;
    const TensorInfo& tensor = kernel.tensors[parameters.size()];
    parameters.push_back(reinterpret_cast<u64>(address));
    buffers.push_back(parameters.back() - (tensor.offset * bytes_of(tensor.type)));
  }

  std::optional<CLibrary> library;
  const double compile_seconds =
      seconds_of([&] { library.emplace(write_standalone_c(kernel).source + callers_of(kernel)); });
  const AlignedBuffer packed(reinterpret_cast<std::size_t (*)()>(library->symbol("example_packed_bytes"))());
  const AlignedBuffer scratch(kernel.scratch_bytes.fixed());
  reinterpret_cast<void (*)(const u64*, void*)>(library->symbol("pack_buffers"))(buffers.data(),
                                                                                 packed.data());
  const auto run = reinterpret_cast<int (*)(const u64*, const void*, void*)>(library->symbol("run_buffers"));
  const auto run_c = [&] { run(buffers.data(), packed.data(), scratch.data()); };
  run_c();
  if (const std::string fault = tensors.fault(8); !fault.empty()) refuse("{} as C: {}", path.string(), fault);

  parameters.insert(parameters.end(),
                    {reinterpret_cast<u64>(packed.data()), reinterpret_cast<u64>(scratch.data())});
  const std::unique_ptr<Executable> code = compile_x86(kernel.main, kernel.isa);
  const double ratio = speed_ratio(run_c, [&] { code->call(parameters, thread_pool()); });
  fmt::print("{:<16} {:5.2f} of the JIT   {:8.3f} ms   cc took {:.1f} s\n", path.stem().string(), ratio,
             1e3 * seconds_of(run_c), compile_seconds);
  return ratio;
}

}  // namespace
}  // namespace kirsch::core

int main(int count, char** arguments) try {
  using namespace kirsch::core;
  if (count < 2) refuse("usage: kirsch_emitted_c FILE.kir...");
  if (host_isa() != Isa::Avx2 && host_isa() != Isa::Avx512)
    refuse("there is no JIT for {} to compare with", name_of(host_isa()));
  double logarithms = 0;
  for (int i = 1; i < count; ++i) logarithms += std::log(race(arguments[i]));
  fmt::print("# {}: geometric mean {:.3f}\n", name_of(host_isa()), std::exp(logarithms / (count - 1)));
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
