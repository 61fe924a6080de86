#include "kirsch_entries.h"

#include <kirsch/kirsch.hpp>

namespace bench {
namespace {

// The arguments are checked and bound once, as oneDNN's are, and as libxsmm's and MKL's shapes are.
Contender bind_kernel(const std::string& variant, const kirsch::Kernel& kernel, const Problem& problem) {
  std::vector<kirsch::View> arguments{{problem.left.data(), kernel.inputs()[0]}};
  if (kernel.inputs().size() == 2) arguments.emplace_back(problem.right.data(), kernel.inputs()[1]);
  arguments.emplace_back(problem.output.data(), kernel.outputs()[0]);
  return make_contender(variant, Side::Kirsch, kernel.bind(arguments));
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
