#include "report/remarks.h"

#include <gmock/gmock.h>

#include "report/wrap.h"
#include "schedule/table.h"
#include "support/examples.h"
#include "support/scheduled.h"

namespace kirsch::core {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::StartsWith;

std::vector<std::string> remarks_for(const std::string& source, std::string_view chain = "search()",
                                     Isa isa = Isa::Avx512) {
  const Schedule schedule = scheduled(source, chain, typical_target(isa));
  std::vector<std::string> texts;
  for (const Remark& remark : remarks_on(schedule, effort_of(schedule)))
    texts.push_back(remark.text + (remark.advice.empty() ? "" : ". " + remark.advice));
  return texts;
}

double searched_cost(const std::string& source) {
  return static_cast<double>(summarize(scheduled(source, "search()")).cost);
}

TEST(Effort, DividesAllTheCyclesAmongTheStatements) {
  for (const char* name : {"attention", "blur", "conv_relu_pool", "layernorm", "softmax"}) {
    const Schedule schedule = scheduled(example_source(name), "search()", typical_target(Isa::Avx2), 2);
    const StatementLines lines = KirProgram(example_source(name)).statement_lines();
    double cycles = 0;
    for (const StageEffort& stage : effort_of(schedule).stages) {
      cycles += stage.cycles;
      for (const std::string& statement : stage.statements)
        EXPECT_TRUE(lines.contains(statement)) << statement;
    }
    EXPECT_NEAR(cycles, static_cast<double>(summarize(schedule).cost), 1) << name;
  }
}

TEST(Effort, AgreesWithTheTablesShares) {
  const std::string sine = "input x: f32[500000]\noutput y[i] = sin(x[i])\n";
  const Schedule schedule = scheduled(
      "input a: f32[256, 256]\ninput b: f32[256, 256]\noutput c[m, n] = sum[k](a[m, k] * b[k, n])\n" + sine,
      "search()", typical_target(Isa::Avx2));
  double last_stage = 0;
  bool has_begun = false;
  for (const Row& row : rows_of(schedule)) {
    has_begun |=
        row.line.impl && !row.line.impl->spec.is_compose() && volume_of(row.line.impl->spec) == 500000;
    last_stage += has_begun ? row.share : 0;
  }
  const Effort effort = effort_of(schedule);
  const auto stage =
      std::ranges::find(effort.stages, std::vector<std::string>{"y"}, &StageEffort::statements);
  ASSERT_NE(stage, effort.stages.end());
  EXPECT_NEAR(last_stage, stage->cycles, 0.01 * stage->cycles);
}

TEST(Remarks, LeaveGoodCodeAlone) {
  for (const Isa isa : {Isa::Avx512, Isa::Avx2, Isa::Neon}) {
    for (const auto [m, k, n] :
         {std::array{1024, 1024, 1024}, {100, 100, 100}, {17, 300, 33}, {1, 512, 512}, {2, 2, 2}})
      EXPECT_THAT(remarks_for(matmul_source(m, k, n), "search()", isa), IsEmpty())
          << m << " " << k << " " << n;
  }
  EXPECT_THAT(remarks_for(example_source("attention")), IsEmpty());
  // Only the last steps are kept.
  EXPECT_THAT(remarks_for("input a: f64[20000]\nlet u[t < 500, i] = where(t == 0, a[i], u[t - 1, i] + "
                          "pad(u[t - 1, i + 1], 0))\n"
                          "output b[i] = u[499, i]"),
              IsEmpty());
}

TEST(Remarks, AreOrderedByShareAndLeaveOutWhatIsNegligible) {
  EXPECT_THAT(
      remarks_for("input x: f32[999]\ninput p: i32[1000]\ninput q: i32[40000]\ninput r: i32[90000]\n"
                  "output a[i] = x[p[i]]\noutput b[i] = x[q[i]]\noutput c[i] = x[r[i]]"),
      ElementsAre("'c' gathers 'x' lane by lane: the subscript changes along i", StartsWith("'b' gathers")));
}

TEST(Remarks, AdviseALayoutWithItsGain) {
  const auto program = [](std::string_view layout) {
    return fmt::format("input x: f32[4096, 9] {}\noutput y[i] = x[i, 2] * x[i, 5]", layout);
  };
  const double gain = 100 * (1 - (searched_cost(program("col_major")) / searched_cost(program(""))));
  EXPECT_GT(gain, 50);
  EXPECT_THAT(remarks_for(program("")),
              ElementsAre(fmt::format("'y' reads 'x' lane by lane: along i, its elements are 9 apart. "
                                      "Declare 'x' col_major, for {:.0f}% fewer cycles",
                                      gain)));
  EXPECT_THAT(remarks_for(program("col_major")), IsEmpty());
  EXPECT_THAT(remarks_for("input x: f32[128, 128] col_major\noutput y[i, j] = 2 * x[i, j]"),
              ElementsAre(testing::ContainsRegex(
                  "^'y' (is transposed|transposes 'x') in registers. Declare '.' ..._major")));
  EXPECT_THAT(remarks_for(program(""), "complete()"), Contains(testing::EndsWith("in a searched schedule")));
}

TEST(Remarks, SayWhyCodeIsScalar) {
  const std::string one = "input x: f64[4096]\noutput y[i] = tanh(x[i] + pad(y[i - 1], 0))";
  EXPECT_THAT(remarks_for(one),
              ElementsAre("'y' runs as scalars: each step along i needs an earlier one. If there are "
                          "several series, give them a last index, and they share vectors"));
  EXPECT_LT(searched_cost("input x: f64[4096, 8]\noutput y[i, s] = tanh(x[i, s] + pad(y[i - 1, s], 0))"),
            4 * searched_cost(one));
  EXPECT_THAT(remarks_for("input x: u8[65536]\noutput h[b < 256] = sum[i](x[i] == b)"),
              ElementsAre(StartsWith("'h' runs as scalars: it is a scatter")));
  EXPECT_THAT(remarks_for(matmul_source(32, 32, 32), "complete()"), ElementsAre("'y' runs as scalars"));
}

TEST(Remarks, CountLanes) {
  EXPECT_THAT(remarks_for(matmul_source(256, 256, 3), "tile(m=4)." + register_tile_chain()),
              ElementsAre(StartsWith("'y' fills 3 of 16 lanes, along n")));
  const std::string promoted = "input x: i32[8192]\noutput y[i] = f32(x[i] / 3)";
  EXPECT_THAT(remarks_for(promoted),
              ElementsAre("'y' converts integers to f64, which halves its lanes. If f32 is exact "
                          "enough, convert them with f32(...) first"));
  EXPECT_LT(searched_cost("input x: i32[8192]\noutput y[i] = f32(x[i]) / 3"), 0.7 * searched_cost(promoted));
}

TEST(Remarks, FindSpills) {
  const std::string source = "input x: f32[4096]\noutput y[i] = exp(x[i])";
  const auto chain = [](int size) {
    return fmt::format(R"(tile({}).move_output(0, lanes="i").move_inputs(0).leaf())", size);
  };
  EXPECT_THAT(remarks_for(source, chain(128), Isa::Avx2),
              ElementsAre("'y' spills to the stack: it needs more than the 16 vector registers"));
  EXPECT_THAT(remarks_for(source, chain(16), Isa::Avx2), IsEmpty());
}

TEST(Remarks, FindWhatIsComputedAgain) {
  const std::string stencil =
      "input x: f32[66, 256]\nlet t[i, j] = exp(x[i, j])\noutput y[i < 64, j] = t[i, j] + t[i + 2, j]";
  EXPECT_THAT(
      remarks_for(stencil, "tile(i=2).pipeline().search()"),
      ElementsAre(
          "'t' is computed 1.94 times over, since several tiles of its readers need the same elements"));
  EXPECT_THAT(remarks_for(stencil, "pipeline().search()"), IsEmpty());
  EXPECT_THAT(remarks_for(example_source("softmax"), R"(inline("e").search())"),
              Contains("'e' is not stored, but computed again in each of 'total' and 'y'"));
}

TEST(Remarks, SayWhatCannotBeFused) {
  const std::string start = "input x: f32[16000000]\ninput at: i32[1000000]\nlet e[i] = exp(x[i])\n";
  const std::string stored = "'e' (61 MiB) is stored whole, and not fused with 'y': ";
  EXPECT_THAT(remarks_for(start + "let s = sum[i](e[i])\noutput y[i] = e[i] / s"),
              Contains(testing::EndsWith("'y': each result of 's' needs all of it")));
  EXPECT_THAT(remarks_for(start + "output y[i] = e[i] - mean[r < 16](e[r])"),
              testing::Not(Contains(testing::HasSubstr("needs all of it"))));
  EXPECT_THAT(remarks_for(start + "output y[i] = e[i] + e[15999999 - i]"),
              Contains(stored + "'y' reads it backwards"));
  EXPECT_THAT(remarks_for(start + "output y[i] = e[at[i]]"), Contains(stored + "'y' gathers from it"));
}

TEST(Wrap, KeepsToTheWidthAndDropsControlCharacters) {
  EXPECT_THAT(wrap("a 4×4 tile\tof averylongword", 10, 2),
              ElementsAre("a 4×4 tile", "  of", "  averylon", "  gword"));
  EXPECT_THAT(wrap("\x1b[2J\u009b\x7f\xff\n", 80, 0), ElementsAre("?[2J????"));
  EXPECT_THAT(wrap("行列行", 4, 0), ElementsAre("行列", "行"));
}

}  // namespace
}  // namespace kirsch::core
