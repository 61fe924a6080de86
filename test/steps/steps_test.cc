#include <gtest/gtest.h>

#include "front/builders.h"
#include "front/kir.h"
#include "schedule/search.h"
#include "schedule/table.h"
#include "steps/steps_of.h"

namespace kirsch::core {
namespace {

const char* const blis_chain =
    R"(tile(n=512).split(256).move_right("l2", layout=panels(n=64)).tile(m=6).tile(n=64))"
    R"(.move_output("reg", lanes="n").split(1).move_right("reg").tile(m=1).move_left("reg").complete())";

Schedule toy_matmul(std::string_view chain, MatmulSizes sizes = {8, 4, 8}) {
  return apply_steps(unscheduled(matmul_graph(sizes), toy_target(), 1), parse_chain(chain));
}

Schedule on_cpu(const Graph& graph, std::string_view chain, int threads = 1) {
  return apply_steps(unscheduled(graph, typical_target(Isa::Avx512), threads), parse_chain(chain));
}

Schedule cpu_matmul(std::string_view chain) {
  return on_cpu(matmul_graph(MatmulSizes{1000, 1000, 1000}), chain);
}

template <class Expected, class Attempt>
void expect_refusal(Attempt attempt, const std::string& wording) {
  try {
    attempt();
    ADD_FAILURE() << "expected: " << wording;
  } catch (const Expected& error) {
    EXPECT_NE(std::string(error.what()).find(wording), std::string::npos) << error.what();
  }
}

TEST(Steps, CostWhatTheToyFormulaSays) {
  // 16 tiles each move 2×4 of left (200), 4×2 of right (400) and 4 single outputs (400).
  const Summary summary =
      summarize(toy_matmul(R"(tile(2, 2).move_left(0).move_right(0, layout="col_major").complete())"));
  EXPECT_EQ(summary.cost, 16 * 1000);
  EXPECT_EQ(summary.peak, (std::vector<i64>{17, 0}));
}

TEST(Steps, ApplyToRemaindersWithTheirSizesClamped) {
  const Schedule schedule = toy_matmul("tile(m=5).tile(m=4).move_left(0).complete()");
  const std::string table = print_table(schedule);
  for (const char* tile : {"Matmul((4×4, lvl=0)", "Matmul((1×4, lvl=0)", "Matmul((3×4, lvl=0)"}) {
    EXPECT_NE(table.find(tile), std::string::npos) << tile;
  }
}

TEST(Steps, ScheduleChildrenApartWhenAsked) {
  const char* chain =
      "tile(m=7, apart=True).move_left(0).move_right(0).move_output(0).tile(1, "
      "1).split(1).tile(n=1).complete()";
  const Schedule schedule = toy_matmul(chain);
  EXPECT_TRUE(std::holds_alternative<Move>(schedule.root->children[0]->node));
  EXPECT_TRUE(std::holds_alternative<Loop>(schedule.root->children[1]->node));
  EXPECT_EQ(toy_matmul(print_chain(steps_of(schedule))).root->hash, schedule.root->hash);
}

TEST(Steps, MakeABlisMatmulNearTheSearchedCost) {
  const i64 by_hand = summarize(cpu_matmul(blis_chain)).cost;
  const i64 searched = summarize(cpu_matmul("search()")).cost;
  EXPECT_LT(by_hand, searched * 3 / 2);
  EXPECT_GT(summarize(cpu_matmul("complete()")).cost, searched * 20);
}

TEST(Steps, GiveAMovesPrefetchToTheLoopAroundIt) {
  const std::string chain =
      print_chain(steps_of(cpu_matmul(R"(tile(n=64).tile(m=500).move_right("l2", prefetch=True))")));
  EXPECT_EQ(chain, R"(tile(n=64, prefetch="right").tile(m=500).move("right", "l2"))");
}

TEST(Steps, LeaveAnOptionsNameToAnIndexThatHasIt) {
  const Graph graph = KirProgram("input x: f32[8, 6]\noutput y[unroll, peel] = x[unroll, peel]").elaborate();
  const Schedule schedule = on_cpu(graph, "tile(unroll=4, peel=2, peel=True)");
  EXPECT_EQ(schedule.root->children[0]->spec.sizes, (Sizes{4, 2}));
  EXPECT_EQ(print_chain(steps_of(schedule)), "tile(unroll=4, peel=2, peel=True)");
}

TEST(Steps, GiveTheSameImplOneByOneAsTogether) {
  const char* chain = R"(tile(n=64).split(250).move_left("l3").move_right("l2", prefetch=True).search())";
  Schedule schedule = on_cpu(matmul_graph(MatmulSizes{1000, 1000, 1000}), "");
  for (const Step& step : parse_chain(chain)) schedule = apply_steps(schedule, {step});
  EXPECT_TRUE(SameImpl()(schedule.root, cpu_matmul(chain).root));
}

TEST(Steps, AreRefusedWithTheirCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"tile(2000, 2)", "tile: m=2000 must be from 1 to the extent, which is 1000"},
      {"tile(k=4)", "tile: k is a reduction index; use split"},
      {"tile(q=4)", "there is no index 'q' here; the indices are (m, n, k)"},
      {"tile(1, 2, 3)", "more sizes than there are output indices"},
      {"move(\"middle\", 0)", "there is no operand 'middle' here; the operands are left, right, output"},
      {"move_left(\"l4\")", "the level must be 0 to 4, or one of reg, l1, l2, l3, mem"},
      {"move_left(1).move_left(2)", "'left' is already at level 1 (l1), and level 2 (l2) is no faster"},
      {"move_right(3, layout=panels(n=64)).tile(n=48)",
       "n=48 cuts across the panels of 'right', which are 64 wide"},
      {"move_right(3, layout=panels(m=8))", "m does not subscript exactly one dimension of 'right'"},
      {"tile(6, 64).move_output(0, lanes=\"n\").tile(n=24)", "n=24 cuts across vectors of 16 lanes"},
      {"tile(6, 64).move_output(0).move_right(0, lanes=\"n\")", "give lanes= with that move"},
      {"tile(6, 64).move_output(0).tile(m=1, parallel=True)", "threads share no registers"},
      {"split(1, unroll=0)", "split: unroll=0 must be from 1 to 64"},
      {"split(1, unroll=2)", "at most 8192 vectors, and this would be 2000000"},
      {"tile(m=1, parallel=True, peel=True)",
       "unroll= and peel= are for a loop over one stage that is not parallel"},
      {"tile(6, 64).move_output(0, width=8)", "width= goes with the move that first gives lanes="},
      {"tile(6, 64).move_output(0, lanes=\"n\", width=32)", "width=32 must be a power of two from 4 to 16"},
      {"pipeline()", "single stage"},
      {"complete().tile(1)", "the schedule is complete"},
      {"tile(4, speed=True)", "there is no index 'speed'"},
      {"unroll(4)", "unroll: there is no such step"},
      {"tile(4", "character 7: expected ',' or ')', found the end"},
      {"tile(99999999999999999999)", "a whole number of at most 64 bits"},
  };
  for (const auto& entry : cases) expect_refusal<Error>([&] { cpu_matmul(entry.first); }, entry.second);
  const Graph narrow = KirProgram("input x: f32[8, 64]\noutput y[i] = f16(sum[k](x[i, k]))").elaborate();
  expect_refusal<Error>([&] { on_cpu(narrow, "split(8)"); },
                        "'y' is f16, and cannot keep partial results of f32");
}

TEST(Cost, IsRefusedForAnUnscheduledSpec) {
  const auto expect_no_cost = [](const Schedule& schedule, const std::string& wording) {
    expect_refusal<UnscheduledSpecError>([&] { summarize(schedule); }, wording);
  };
  expect_no_cost(toy_matmul("tile(2, 2)"), "Matmul((2×4), (4×2), (2×2)) is still a hole");
  expect_no_cost(toy_matmul("move_left(0).move_right(0).complete()", {1, 32, 128}),
                 "'right' (32×128) needs 4096 elements of level 0, and 96 are free");
  expect_no_cost(toy_matmul("tile(2, 2).leaf()"), "is no leaf of this target");
  expect_no_cost(toy_matmul(R"(move_left(1, layout="col_major").complete())"),
                 "a toy target does that only in registers");
}

TEST(Pipelines, PrintFlatAndFreeEachIntermediateAfterItsReader) {
  const Graph graph = KirProgram(
                          "input x: f32[10]\nlet a[i] = x[i] * 2\nlet b[i < 9] = a[i] + a[i + 1]\n"
                          "let c[i < 8] = b[i] + b[i + 1]\noutput y[i] = c[i] * 3")
                          .elaborate();
  const Schedule schedule =
      apply_steps(unscheduled(graph, toy_target(), 1), parse_chain(R"(pipeline("b", 1).complete())"));
  EXPECT_EQ(summarize(schedule).peak[1], 19);
  const std::vector<Line> lines = lines_of(schedule);
  EXPECT_EQ(std::ranges::count_if(lines, [](const Line& line) { return line.text.starts_with("pipeline"); }),
            1);
}

}  // namespace
}  // namespace kirsch::core
