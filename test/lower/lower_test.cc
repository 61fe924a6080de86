#include <gmock/gmock.h>

#include "cost/pricer.h"
#include "ir/print.h"
#include "lower/lower.h"
#include "schedule/machine.h"
#include "schedule/table.h"
#include "support/scheduled.h"

namespace kirsch::core {
namespace {

using testing::HasSubstr;
using testing::Not;

// The statements that a block runs, by kind.
void count_statements(const ir::Block& block, double times, Work& work) {
  for (const ir::Statement& statement : block) {
    const auto& node = statement.node;
    if (const auto* loop = std::get_if<ir::Loop>(&node))
      count_statements(loop->body, times * static_cast<double>(loop->count.constant), work);
    if (const auto* compute = std::get_if<ir::Compute>(&node);
        compute != nullptr && compute->op != Op::Bitcast && compute->op != Op::Convert) {
      work.arithmetic += times;
    }
    if (std::holds_alternative<ir::Load>(node) || std::holds_alternative<ir::BroadcastLoad>(node))
      work.loads += times;
    if (std::holds_alternative<ir::Store>(node)) work.stores += times;
    if (std::holds_alternative<ir::Zip>(node)) work.shuffles += times;
  }
}

Work lowered_work(const Schedule& schedule) {
  Work work;
  count_statements(lower(schedule).main.functions.back().body, 1, work);
  return work;
}

// That of the root, or of its first child.
Work priced_work(const Schedule& schedule, int depth) {
  const auto model = make_cost_model(*schedule.target);
  Pricer pricer(*model);
  const Pricer::Priced& root = pricer.price(schedule);
  return (depth == 0 ? root : *root.children[0]).cost.work;
}

std::string ir_of(const Schedule& schedule) { return ir::print(lower(schedule).main); }

TEST(Lower, RunsTheOperationsThatArePriced) {
  struct Case {
    std::string source;
    std::string chain;
    int depth;  // Of the node whose work is counted.
  };
  const std::vector<Case> cases = {
      {matmul_source(6, 100, 64), register_tile_chain(), 1},
      {matmul_source(6, 100, 64), register_tile_chain("", ", unroll=7, peel=False"), 1},
      {"input a: f32[64]\ninput b: f32[64]\noutput y[i] = a[i] * b[i] + sqrt(abs(a[i]))",
       R"(move_output(0, lanes="i").move_inputs(0).leaf())", 0},
  };
  for (const Case& each : cases) {
    const Schedule schedule = scheduled(each.source, each.chain);
    const Work priced = priced_work(schedule, each.depth);
    const Work lowered = lowered_work(schedule);
    EXPECT_EQ(priced.arithmetic, lowered.arithmetic) << each.source;
    EXPECT_EQ(priced.loads, lowered.loads) << each.source;
    EXPECT_EQ(each.depth == 0 ? priced.stores : 24, lowered.stores) << each.source;
  }
}

TEST(Lower, TransposesWithTheShufflesThatArePriced) {
  const Schedule schedule =
      scheduled("input x: f32[16, 16]\noutput y[i, j] = x[j, i]", R"(move("x", 0, lanes="j").complete())");
  EXPECT_THAT(print_table(schedule), HasSubstr("lanes=j, width=16, transposed]"));
  EXPECT_EQ(priced_work(schedule, 0).shuffles, 64);
  EXPECT_EQ(lowered_work(schedule).shuffles, 64);
}

TEST(Lower, UnrollsPeelsAndNarrowsAsTheTableSays) {
  const Schedule schedule =
      scheduled(matmul_source(2, 100, 16), register_tile_chain(", width=8", ", unroll=7"));
  EXPECT_THAT(print_table(schedule),
              testing::AllOf(HasSubstr("width=8]"), HasSubstr("split[k=1, unroll=7, peel=True]")));
  const ir::Function function = lower(schedule).main.functions.back();
  const auto loop = std::ranges::find_if(
      function.body, [](const ir::Statement& s) { return std::holds_alternative<ir::Loop>(s.node); });
  ASSERT_NE(loop, function.body.end());
  Work before;
  Work within;
  count_statements({function.body.begin(), loop}, 1, before);
  count_statements(std::get<ir::Loop>(loop->node).body, 1, within);
  EXPECT_EQ(std::tuple(before.arithmetic, within.arithmetic, std::get<ir::Loop>(loop->node).count.constant),
            std::tuple(4, 7 * 4, 14));
  EXPECT_THAT(function.vectors, testing::Each(testing::Field(&ir::VectorInfo::lanes, 8)));
}

TEST(Lower, StreamsAndPrefetchesJustWhereTheTableSays) {
  const auto copy = [](int columns, const char* read) {
    return scheduled(fmt::format("input x: f32[400, 400]\noutput y[i < 100, j < {}] = {}", columns, read),
                     R"(tile(i=2, prefetch="x").move_output(0, lanes="j", stream=True).complete())");
  };
  const Schedule regular = copy(32, "x[i, j]");
  EXPECT_THAT(print_table(regular), testing::AllOf(HasSubstr("stream=True"), HasSubstr("prefetch=x")));
  EXPECT_THAT(ir_of(regular), testing::AllOf(HasSubstr("stream "), HasSubstr("prefetch ")));
  const Schedule awkward = copy(33, "x[399 - i, j]");
  EXPECT_THAT(print_table(awkward), testing::AllOf(Not(HasSubstr("stream")), Not(HasSubstr("prefetch"))));
  EXPECT_THAT(ir_of(awkward), testing::AllOf(Not(HasSubstr("stream")), Not(HasSubstr("prefetch"))));
}

TEST(Lower, ReadsNeighboursThroughOneRegisterInATask) {
  for (const char* value : {"x[i, 0] + x[i, 1] + x[i, 2]", "x[i, 0] + x[i + 1, 0] + x[i + 2, 0]"}) {
    const Schedule schedule = scheduled(fmt::format("input x: f32[34, 3]\noutput y[i < 32] = {}", value),
                                        R"(tile(i=16, parallel=True).move_output(0, lanes="i").complete())",
                                        typical_target(Isa::Avx512), 2);
    const Lowered lowered = lower(schedule);
    std::vector<int> bases;
    for (const ir::Statement& statement : lowered.main.functions.front().body) {
      if (const auto* load = std::get_if<ir::Load>(&statement.node)) bases.push_back(load->address.base.id);
    }
    ASSERT_EQ(bases.size(), 3) << value;
    EXPECT_THAT(bases, testing::Each(bases[0])) << value;
  }
}

TEST(Lower, PacksEachChannelThatAProductReads) {
  const std::string source =
      "input a: f32[256, 256, 8]\ninput b: f32[256, 256, 8]\n"
      "output y[i, j] = sum[k](a[i, k, 0] * b[k, j, 0] - a[i, k, 7] * b[k, j, 7])";
  EXPECT_THAT(print_table(scheduled(source, "search()")), testing::ContainsRegex("b:2L[123] <- b:2"));
}

TEST(Lower, SaysWhatAMoveLeavesInMemory) {
  EXPECT_THAT(print_table(scheduled(matmul_source(1, 100, 100), "move_right(0).complete()")),
              HasSubstr("too large to hold"));
  EXPECT_THAT(print_table(scheduled("input n: i64[9]\ninput x: f32[5]\noutput y[i] = x[n[i]]", "complete()")),
              HasSubstr("gathered at each use"));
  EXPECT_THAT(print_table(scheduled(matmul_source(8, 8, 256), "move_right(1).complete()")),
              HasSubstr("rows 272 apart"));
}

TEST(Lower, HasALineOfTheTableForEveryPartOfItsCode) {
  const Schedule schedule = scheduled(matmul_source(50, 70, 90), "tile(m=7).move_right(2).search()");
  const std::string text = ir::print(lower(schedule, Origins::Record).main);
  const std::vector<Line> lines = lines_of(schedule);
  for (std::size_t number = 0; number < lines.size(); ++number) {
    if (!lines[number].impl || lines[number].same_as >= 0 || lines[number].impl->children.empty()) continue;
    EXPECT_THAT(text, HasSubstr(ir::print({ir::Origin{static_cast<int>(number)}}, {}) + "\n"))
        << lines[number].text;
  }
}

TEST(MemoryPlan, SharesScratchBetweenBuffersThatDoNotMeet) {
  const Lowered lowered =
      lower(scheduled("input x: f32[64]\nlet a[i] = x[i] + 1\nlet b[i] = a[i] + 1\nlet c[i] = b[i] + "
                      "1\noutput y[i] = c[i] + 1",
                      "pipeline().complete()"));
  EXPECT_EQ(lowered.scratch_bytes, 2 * 256);
}

TEST(MemoryPlan, PacksAConstantOnceAndThenLeavesItAlone) {
  const Lowered lowered =
      lower(scheduled("input a: f32[8, 4]\nconst b: f32[4, 16]\noutput y[m, n] = sum[k](a[m, k] * b[k, n])",
                      "tile(m=2).move_right(2).complete()"));
  EXPECT_EQ(std::tuple(lowered.packed_bytes, lowered.scratch_bytes), std::tuple(256, 0));
  EXPECT_EQ(lowered.is_touched, (std::vector<bool>{true, false, true}));
}

}  // namespace
}  // namespace kirsch::core
