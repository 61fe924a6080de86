#include "emit/c/hosted.h"

#include <atomic>

#include "emit/c.h"
#include "emit/c/functions.h"
#include "runtime/c_library.h"
#include "runtime/share_tasks.h"

namespace kirsch::core::c {
namespace {

constexpr std::string_view host_declaration = R"(
struct host {
  int (*run)(const struct host *host, int count, int threads,
             int (*task)(const struct host *, int, const uint64_t *), const uint64_t *arguments);
  void (*report)(const struct host *host, int check, uint64_t culprit, int is_signed);
};
)";

// That structure, and what follows it in memory.
struct Host {
  using Task = int (*)(const Host* host, int number, const u64* arguments);
  int (*run)(const Host* host, int count, int threads, Task task, const u64* arguments);
  void (*report)(const Host* host, int check, u64 culprit, int is_signed);
  TaskRunner* runner;
  FirstFailure* with_culprit;
};

void report_to_host(const Host* host, int check, u64 culprit, int is_signed) {
  host->with_culprit->report({check, culprit, is_signed != 0});
}

int run_on_host(const Host* host, int count, int threads, Host::Task task, const u64* arguments) {
  struct Job {
    const Host* host;
    Host::Task task;
    const u64* arguments;
    std::atomic<int> status = 0;
  } job{host, task, arguments};
  const auto run_one = [](void* context, int number) {
    Job& shared = *static_cast<Job*>(context);
    if (const int status = shared.task(shared.host, number, shared.arguments); status != 0)
      shared.status = status;
  };
  share_tasks(*host->runner, count, threads, run_one, &job);
  return job.status;
}

class CompiledC final : public Executable {
 public:
  CompiledC(const ir::Module& module, Isa isa)
      : library_(write_hosted_source(module, isa)),
        entry_(reinterpret_cast<Entry>(library_.symbol("kirsch_entry"))),
        parameter_count_(module.functions.back().parameters.size()) {}

  std::optional<FailedCheck> call(std::span<const u64> parameters, TaskRunner& runner) const override {
    KIRSCH_CHECK(parameters.size() == parameter_count_);
    FirstFailure with_culprit;
    const Host host{run_on_host, report_to_host, &runner, &with_culprit};
    const int status = entry_(&host, parameters.data());
    if (status == 0) return std::nullopt;
    return with_culprit.get().value_or(FailedCheck{status - 1});
  }

 private:
  using Entry = int (*)(const Host* host, const u64* parameters);
  CLibrary library_;
  Entry entry_;
  std::size_t parameter_count_;
};

}  // namespace

std::string write_hosted_source(const ir::Module& module, Isa isa) {
  KIRSCH_CHECK(!module.functions.empty());
  Prelude prelude(isa);
  const std::string functions = write_functions(module, {"f", Threads::Host}, prelude);
  std::string arguments = "host";
  for (std::size_t i = 0; i < module.functions.back().parameters.size(); ++i)
    arguments += fmt::format(", parameters[{}]", i);
  return fmt::format(
      "{}{}{}\nint kirsch_entry(const struct host *host, const uint64_t *parameters) {{\n  "
      "(void)parameters;\n  return f{}({});\n}}\n",
      prelude.text(), host_declaration, functions, module.functions.size() - 1, arguments);
}

}  // namespace kirsch::core::c

namespace kirsch::core {

std::unique_ptr<Executable> compile_with_cc(const ir::Module& module, Isa isa) {
  return std::make_unique<c::CompiledC>(module, isa);
}

}  // namespace kirsch::core
