#include <gmock/gmock.h>

#include "impl/access_plan.h"
#include "impl/build.h"
#include "impl/runnable.h"
#include "support/scheduled.h"

namespace kirsch::core {
namespace {

using Kind = AccessPlan::Kind;

const Loop& first_loop(const ImplData& impl) {
  const auto* loop = std::get_if<Loop>(&impl.node);
  return loop != nullptr ? *loop : first_loop(*impl.children.at(0));
}

core::Run split_of(i64 k, std::string_view move_options = "", std::string_view split_options = "") {
  return first_loop(
             *scheduled(matmul_source(6, k, 64), register_tile_chain(move_options, split_options)).root)
      .runs[0];
}

TEST(Impl, IsTheSameOnlyForTheSameActions) {
  const auto impl_of = [](const char* chain) { return scheduled(matmul_source(6, 8, 64), chain).root; };
  EXPECT_TRUE(SameImpl()(impl_of("tile(m=4).complete()"), impl_of("tile(m=4).complete()")));
  // These two differ in a field that the hash leaves out.
  const Impl peeled = impl_of("split(1, peel=True).complete()");
  const Impl plain = impl_of("split(1).complete()");
  ASSERT_EQ(peeled->hash, plain->hash);
  EXPECT_FALSE(SameImpl()(peeled, plain));
}

TEST(Impl, LeavesABuffersCopyOpenForTheLayersAbove) {
  const Schedule start = scheduled(matmul_source(6, 8, 64), "");
  const Impl move = build_node(start.root->spec, MoveAction{1, l1_level}, *start.target);
  EXPECT_TRUE(move->children.at(1)->has_open_helper);
  EXPECT_FALSE(move->children.at(1)->has_hole);
  EXPECT_FALSE(scheduled(matmul_source(6, 8, 64), "move_right(1)").root->has_open_helper);
}

TEST(Impl, GivesEachKindOfTileABody) {
  const Impl root =
      scheduled("input x: f32[43]\noutput y[i < 43] = sum[r < 3](pad(x[i + r - 1], 0))", "tile(i=10)").root;
  std::vector<std::pair<i64, i64>> runs;
  for (const core::Run& run : first_loop(*root).runs) runs.emplace_back(run.count, run.size);
  EXPECT_EQ(runs, (std::vector<std::pair<i64, i64>>{{1, 10}, {3, 10}, {1, 3}}));
}

TEST(Unrolling, SuitsTheSizeOfTheCode) {
  EXPECT_EQ(split_of(8).passes(), 0);
  EXPECT_EQ(std::tuple(split_of(101).is_peeled, split_of(101).unroll, split_of(101).passes()),
            std::tuple(true, 4, 25));
  EXPECT_FALSE(split_of(1000).is_peeled);
  EXPECT_FALSE(split_of(101, ", accumulators=3").is_peeled);
  EXPECT_EQ(split_of(101, ", accumulators=3").unroll % 3, 0);
}

TEST(Unrolling, FollowsTheStep) {
  const core::Run run = split_of(101, "", ", unroll=7, peel=False");
  EXPECT_EQ(std::tuple(run.is_peeled, run.unroll, run.passes()), std::tuple(false, 7, 14));
  EXPECT_EQ(split_of(8, "", ", unroll=1, peel=False").passes(), 8);
}

TEST(AccessPlan, FollowsTheStrideAlongTheLanes) {
  const std::vector<std::pair<std::string, Kind>> cases = {
      {"x[i, j]", Kind::Contiguous},      {"x[i, 0]", Kind::Single},
      {"x[j, i]", Kind::Transposed},      {"x[i, 63 - j]", Kind::Reversed},
      {"x[i, 2 * j]", Kind::Alternate},   {"x[i, 3 * j]", Kind::Interleaved},
      {"x[i, 48 - 3 * j]", Kind::Strided}};
  for (const auto& [read, kind] : cases) {
    const Spec spec = scheduled("input x: f32[64, 64]\noutput y[i < 16, j < 16] = " + read, "").root->spec;
    EXPECT_EQ(plan_access(spec, 0, {1, 16}).kind, kind) << read;
  }
}

TEST(AccessPlan, StreamsOnlyRowsThatAreAllAligned) {
  const auto streams = [](int columns, int lanes) {
    const Spec spec =
        scheduled(fmt::format("input x: f32[4, {}]\noutput y[i, j] = x[i, j]", columns), "").root->spec;
    return plan_access(spec, 1, {1, lanes}, Stores::Streaming).is_streaming;
  };
  EXPECT_TRUE(streams(32, 16));
  EXPECT_FALSE(streams(24, 16));
  EXPECT_TRUE(streams(24, 8));
}

TEST(Runnable, CompletesWhatCannotRunAsItStands) {
  for (const char* chain : {"leaf()", "move_output(0).complete()"}) {
    const Schedule schedule = scheduled(matmul_source(100, 2, 100), chain);
    EXPECT_TRUE(SameImpl()(runnable(schedule), scheduled(matmul_source(100, 2, 100), "complete()").root))
        << chain;
  }
  const Schedule searched = scheduled(matmul_source(100, 2, 100), "search()");
  EXPECT_EQ(runnable(searched), searched.root);
}

}  // namespace
}  // namespace kirsch::core
