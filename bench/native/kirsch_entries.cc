#include "kirsch_entries.h"

#include <array>
#include <kirsch/kirsch.hpp>

namespace bench {
namespace {

// Uses the unchecked call with the caller's own scratch, which is what the peers' entry points amount to.
Contender bind_kernel(const std::string& variant, const kirsch::Kernel& kernel, const Problem& problem) {
  std::array<const void*, 3> arguments{problem.left.data(), problem.right.data(), problem.output.data()};
  if (kernel.inputs().size() == 1) arguments[1] = problem.output.data();
  const auto scratch = std::make_shared<Array>(Precision::F32, kernel.scratch_bytes() / 4 + 1);
  const kirsch::CallOptions call{.scratch = {static_cast<std::byte*>(scratch->data()), scratch->bytes()}};
  return make_contender(variant, Side::Kirsch,
                        [kernel, arguments, scratch, call] { kernel.run(arguments.data(), call); });
}

KirschEntry enter_variant(const std::string& variant, const Problem& problem, kirsch::Options options) {
  options.threads = problem.threads;
  KirschEntry entry{variant};
  try {
    std::optional<kirsch::Kernel> kernel;
    entry.compile_ms = 1e3 * seconds_of([&] {
                         const auto program = kirsch::Program::kir(problem.source());
                         kirsch::Constants constants;
                         for (const kirsch::Tensor& filters : program.constants()) {
                           constants.emplace(filters.name, kirsch::Constant{{problem.right.data(), filters}});
                         }
                         kernel = kirsch::compile(program, options, constants);
                       });
    entry.scratch_bytes = kernel->scratch_bytes();
    entry.chain = kernel->schedule().chain();
    entry.contender = bind_kernel(variant, *kernel, problem);
  } catch (const std::exception& error) {
    entry.error = error.what();
  }
  return entry;
}

}  // namespace

std::vector<KirschEntry> enter_kirsch(const Problem& problem, const Options& options) {
  kirsch::set_num_threads(problem.threads);
  std::vector<KirschEntry> entries{enter_variant("search", problem, {})};
  for (const std::string& chain : options.schedules) {
    entries.push_back(enter_variant('#' + std::to_string(entries.size()), problem, {.schedule = chain}));
  }
  if (options.tune_seconds > 0)
    entries.push_back(enter_variant("tuned", problem, {.tune_seconds = options.tune_seconds}));
  return entries;
}

}  // namespace bench
