#include <gmock/gmock.h>

#include "cost/pricer.h"
#include "schedule/machine.h"
#include "schedule/table.h"
#include "support/scheduled.h"

namespace kirsch::core {
namespace {

// What the model expects of the first child of a node.
Residences first_body_residences(const Schedule& schedule) {
  const auto model = make_cost_model(*schedule.target);
  std::vector<Residences> inner(schedule.root->children.size());
  model->settle(schedule.root->spec, model->first_residences(schedule),
                expansion_of(*schedule.root, *schedule.target), inner);
  return inner[0];
}

i64 cost_of(const std::string& source, const std::string& chain,
            const Target& target = typical_target(Isa::Avx512), int threads = 1) {
  return summarize(scheduled(source, chain, target, threads)).cost;
}

TEST(Residences, ComeNearerOnlyForWhatALoopReuses) {
  const Residences inner = first_body_residences(scheduled(matmul_source(100000, 32, 64), "tile(m=4)"));
  EXPECT_EQ(inner, (Residences{{memory_level, true}, {l1_level, false}, {memory_level, true}}));
}

TEST(Residences, OfAPrefetchedTileAreTheSecondLevel) {
  EXPECT_EQ(
      first_body_residences(scheduled(matmul_source(100000, 32, 64), R"(tile(m=4, prefetch="a"))"))[0].level,
      l2_level);
}

TEST(Residences, OfABufferFollowItsSize) {
  EXPECT_EQ(first_body_residences(scheduled(matmul_source(100000, 256, 64), R"(move("b", "mem"))"))[1].level,
            l2_level);
}

TEST(Residences, AreNoPartOfAnImpl) {
  const auto tile_of = [](i64 rows) {
    return scheduled(matmul_source(rows, 32, 64), "tile(m=4)." + register_tile_chain()).root->children[0];
  };
  EXPECT_TRUE(SameImpl()(tile_of(8), tile_of(100000)));
}

TEST(CpuModel, SeesWhyASumNeedsAccumulators) {
  const std::string dot = "input a: f32[2048]\noutput y = sum[k](a[k])";
  const auto chain = [](int count) {
    return fmt::format(R"(move_output(0, lanes="k", accumulators={}).split(16).complete())", count);
  };
  EXPECT_GT(cost_of(dot, chain(1)), cost_of(dot, chain(8)) * 3 / 2);
}

TEST(CpuModel, PricesUnrollingAndWidth) {
  const std::string source = matmul_source(4, 256, 32);
  const i64 usual = cost_of(source, register_tile_chain());
  EXPECT_GT(cost_of(source, register_tile_chain("", ", unroll=1")), usual);
  EXPECT_GT(cost_of(source, register_tile_chain(", width=8")), usual * 5 / 4);
}

TEST(CpuModel, ChargesAParallelLoopItsForkAndItsSlowestThread) {
  Target target = typical_target(Isa::Avx512);
  const std::string chain = "tile(m=4, parallel=True)." + register_tile_chain();
  const i64 two_rounds = cost_of(matmul_source(12, 64, 64), chain, target, 2);
  EXPECT_LT(cost_of(matmul_source(12, 64, 64), chain, target, 3), two_rounds);
  target.core.fork_cycles += 1000;
  EXPECT_NEAR(cost_of(matmul_source(12, 64, 64), chain, target, 2), two_rounds + 1000, 1);
}

TEST(CpuModel, ChargesNothingForStreamingThatCannotHappen) {
  const std::string ragged = "input x: f32[3000, 1003]\noutput y[i, j] = x[i, j]";
  EXPECT_EQ(cost_of(ragged, R"(tile(i=1, j=64).move_output(0, lanes="j", stream=True).complete())"),
            cost_of(ragged, R"(tile(i=1, j=64).move_output(0, lanes="j").complete())"));
}

TEST(CpuModel, BoundsAWriteHeavyReductionUnderAnyWriteFactor) {
  for (const double factor : {0.0, 0.09, 1.0, 5.0}) {
    Target target = typical_target(Isa::Avx2, Fit::Zen3);
    target.weights.reduced_write_factor = factor;
    const Schedule schedule =
        scheduled(matmul_source(4096, 2, 4096), "tile(m=4, n=24)." + register_tile_chain(), target);
    const auto model = make_cost_model(target);
    const double bound = model->lower_bound(schedule.root->spec, model->first_residences(schedule), {});
    EXPECT_LE(bound, summarize(schedule).cost) << factor;
    // Two vectors of eight multiply-adds a cycle.
    EXPECT_GE(bound, 4096 * 2 * 4096 / 16) << factor;
  }
}

}  // namespace
}  // namespace kirsch::core
