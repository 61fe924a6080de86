#include <gmock/gmock.h>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "fit/problems.h"
#include "schedule/table.h"
#include "steps/steps_of.h"
#include "support/examples.h"
#include "support/scheduled.h"
#include "support/scratch_folder.h"

namespace kirsch::core {
namespace {

std::string answers() {
  std::vector<FitProblem> problems;
  for (const char* name : {"adam", "attention", "blur", "conv_relu_pool", "dense", "distances", "layernorm",
                           "min_plus", "softmax"})
    problems.push_back({example_source(name), 2});
  for (u64 seed = 0; seed < 24; ++seed)
    problems.push_back(draw_problem(static_cast<ProblemKind>(seed % 6), seed, 2));
  problems.push_back({matmul_source(2048, 2048, 2048), 8});
  problems.push_back(
      {"input x: u8[64, 256]\nconst w: i8[256, 96]\noutput y[m, n] = sum[k](x[m, k] * w[k, n])", 2});
  problems.push_back({R"(input x: i8[20, 8, 32]
const w: u8[96, 8, 16]
const ws: f16[96, 8]
output y[m, n] = sum[b](f32(ws[n, b]) * f32(sum[k](x[m, b, k] * (((w[n, b, k // 2] >> (4 * (k % 2))) & 15) - 8)))))",
                      1});
  std::string text;
  for (const FitProblem& problem : problems) {
    text += "\n";
    for (const Target& target :
         {typical_target(Isa::Avx512), typical_target(Isa::Avx2, Fit::Zen3), typical_target(Isa::Neon)}) {
      const Schedule best = search(start_of(problem, target));
      if (target.isa == Isa::Avx512)
        text += fmt::format("{}, threads={}\n", describe(best.root->spec, target), problem.threads);
      text += fmt::format("{} {}: {}\n", target.name, summarize(best).cost, print_chain(steps_of(best)));
    }
  }
  return text.substr(1);
}

// Stored answers are keyed by model_version, so each version has one file, which is never written again.
TEST(GoldenSchedules, ChangeOnlyWithTheModelsVersion) {
  const std::string path = fmt::format(KIRSCH_SOURCE_DIR "/test/schedule/golden/model_{}.txt", model_version);
  const std::string found = answers();
  if (std::getenv("KIRSCH_WRITE_GOLDEN") != nullptr && !std::filesystem::exists(path))
    std::ofstream(path) << found;
  ASSERT_TRUE(std::filesystem::exists(path))
      << "run this test with KIRSCH_WRITE_GOLDEN=1, and delete the last version's file";
  EXPECT_EQ(found, contents_of(path))
      << "the search's answers or costs have changed: raise model_version in src/schedule/table.h";
}

}  // namespace
}  // namespace kirsch::core
