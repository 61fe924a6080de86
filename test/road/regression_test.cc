// Programs and schedules that random trials once found wrong, cut down.
#include <gtest/gtest.h>

#include "road/trial.h"

namespace kirsch::core {
namespace {

struct Regression {
  const char* name;
  const char* source;
  const char* chain;
  const char* refusal = "";
};

const std::vector<Regression> regressions = {
    {"an epilogue must not split a blocked index",
     "input x: f64[4, 24, 2] blocked(1, 8)\n"
     "let t[i, j] = max[k](x[i, j, k])\n"
     "output y[i, a < 12, b < 2] = t[i, 2 * a + b]",
     "fuse().complete()"},
    {"inlining under a pad adds a counter",
     "input x: f32[13]\nlet t[i] = x[i] + 1\noutput y[i < 15] = pad(t[i - 1], 0)",
     R"(inline("t").complete())"},
    {"an epilogue reads a constant that is packed below it",
     "input x: f32[2, 3]\nconst b: f32[2]\noutput y[i] = sum[k](x[i, k]) + b[i]",
     R"(move("y", 0).move("b", 2).complete())"},
    {"a leaf has no room for intermediates", "input x: f32[9]\nlet t = sum[k](x[k])\noutput y[i] = x[i] / t",
     "leaf()", "thrown: leaf: this Spec has several stages; pipeline or inline them first"},
    {"a gather along an extent of 1 is checked",
     "input x: f32[1, 4]\ninput n: u8[]\nlet t[i, j] = exp(x[i, j])\noutput y[j] = t[n + 1, j] + 1",
     "search()", "<source>:4: subscript 1 of 't' is out of range: it must be from -1 to 0"},
    {"lanes are named once", "output y[i < 48] = 7", R"(move_inputs(0, lanes="i").search())"},
    {"an empty sum reads nothing", "input x: f32[128, 0]\noutput y[i] = sum[k](x[i, k])",
     R"(move("x", 2).complete())",
     "thrown: move: 'x' cannot be given a buffer: it is an index, is not read, or is the output of several "
     "stages"},
    {"rows of different widths share no broadcast",
     "input x: f32[18]\ninput s: f32[]\noutput y[i] = x[i] * s",
     R"(move("s", 0).tile(i=16).move("x", 0, lanes="i").search())"},
    {"a constant is not packed with 275 GB of padding",
     "const x: f32[2, 2, 4099]\noutput y = sum[k < 4099](pad(x[k - 1, k - 1, k], 0))", "search()"},
};

TEST(Regressions, StayMended) {
  if (runnable_isas().empty()) GTEST_SKIP() << "needs AVX2 or AVX-512";
  for (const Regression& regression : regressions) {
    for (const Isa isa : {Isa::Avx512, Isa::Avx2}) {
      Trial trial{.source = regression.source,
                  .chain = regression.chain,
                  .scheduling = Scheduling::Random,
                  .isa = isa,
                  .threads = 2};
      EXPECT_EQ(run_trial(trial), regression.refusal) << regression.name;
    }
  }
}

}  // namespace
}  // namespace kirsch::core
