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
    {"tensors that two passes hoist have different names",
     "const x0: u32[13, 64, 2]\nconst x1: i32[2, 64]\ninput x2: i32[2]\n"
     "let t0[i1 < 13, i0 < 64, i2 < 2] = u32(relu(x0[i0 % 13, i0, i2]))\n"
     "let t1[i4 < 32, i5 < 2] = sum[i3 < 13](pad(t0[i3, 2 * i4 + i5, i5 - 1], u32(2))) // 3\n"
     "let t2[i6 < 13, i7 < 64, i8 < 2] = u32(sum[i9 < 1](u32((pad(t0[i6, i7, i8 - 2], u32(7)) * "
     "pad(t0[i7 % 13, i6 - 1, x1[i8, i7] % 4 - 2], u32(3)) + t0[i6, 2 * i6 + 11, i8]) ** 2)))\n"
     "let t3[i < 13, j < 64, k < 2] = t2[i, x2[k] % 128 - 64, 1 - k]\n"
     "let t4[i < 13, j < 62, k < 2] = u32(argmax[r < 1](pad(t3[2 * r + 11, k - 1, 0], u32(3)) * "
     "u32(x2[j // 31]) + t0[i, k + 44, k]))\n"
     "output t5 = max[i, j, k](t4[i, j, k])",
     R"(fuse().fuse().fuse().inline("t2.h14").search())"},
    {"a row's fetched bound is not the loop's turn",
     "input w: i32[40]\ninput s: u8[3]\noutput y[i] = sum[i32(s[i]) % 41 <= j < 40](w[j])",
     "sweep(i=1).complete()"},
    {"a constant whose padding is tested cannot be packed",
     "input a: i32[33, 67]\nconst w: i32[67]\noutput y[j < 67] = sum[i](a[i, j] * pad(w[j + i - 1], 0))",
     R"(tile(j=1).move("w", 3).complete())"},
    {"a discarded read stays within what a block computes",
     "input x: i32[31]\nlet h[j] = x[j] * 3\noutput y[i < 4, j] = where(j >= 15, h[j], 7)",
     "sweep(j=40).expose().complete()"},
    {"a scatter may have no terms",
     "input a: f64[0, 40]\ninput key: u16[40]\noutput y[n < 8] = sum[i, j](where((key[j] & 7) == n, a[i, j], "
     "0))",
     "scatter().complete()"},
    {"an unrolled loop that runs once at most",
     "input a: i32[17, 7]\ninput b: i32[17, 7] col_major\ninput w: i32[7]\n"
     "output y[i < 17, j < 7] = where((abs(i - j) <= 1) | (j < i), pad(a[i - 19, j], pad(b[i, j], w[j])) - "
     "pad(a[i - 1, j], pad(b[i, j - 1], w[j])) + where(i <= j, a[i, j - i], 0), 1)",
     "expose().tile(i=3, balanced=True).sweep(j=16).regions(rows=True, parallel=True).complete()"},
    {"a tile's own counter tests no position",
     "input x: i16[3, 33]\nlet u[i, j] = ~(u16(x[i, j]) - i32(i % 2))\noutput y[i < 3, j] = i8(max[r < "
     "3](pad(u[i + r - 1, j], 1)))",
     R"(narrow().pipeline("y").expose().tile(j=32).inline("u").search())"},
    {"padding moves along a dimension of one position, by less than a word",
     "input x: i16[9, 2, 1]\nconst w: i16[9, 2, 3]\noutput y[i < 3] = sum[a, c, r](pad(x[a, c, i + 2 * r - "
     "3], 0) * w[a, c, r])",
     "search()"},
    {"a scatter may have no keys to compute",
     "input a: f32[0]\ninput b: u16[0]\noutput y[n < 256, k < 9] = sum[j]((floor(a[j]) == n) & (i32(b[j]) % "
     "9 == k))",
     "scatter(parallel=True).search()"},
    {"a region's extent that varies, in a tile whose position is known",
     "input a: f32[8, 40]\ninput b: f32[8, 40]\ninput f: f32[5]\n"
     "output y[i < 8, j < 85] = pad(a[i, j], pad(b[i, j - 40], pad(f[j - 80], 1)))",
     "expose().tile(j=34).regions(rows=True).tile(j=2, ladder=True).complete()"},
    {"a subscript that is a reduction's result does not move with one index",
     "input a: f32[8, 6]\nlet v[k] = sum[b](a[b, k])\nlet t[b, j < 4] = v[argmax[k](a[b, k] * j)]\n"
     "output y[b] = max[j](t[b, j])",
     "expose().sweep(b=1).complete()"},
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

TEST_F(Road, AFixedPositionOfABlockedRunTimeExtent) {
  for (const char* read : {"x[0]", "x[2]", "x[N - 1]", "where(N > 2, x[2], 0)", "pad(x[i + 1], x[0])"})
    expect_matches(fmt::format("dynamic N = 11\ninput x: f32[N] blocked(0, 8)\noutput y[i < N] = {}", read));
}

TEST_F(Road, ARecurrenceTakesInAViewOfAnEarlierStage) {
  expect_matches(R"(
dynamic N = 2
input x: f64[N, 16, 3, 1]
const a: f64[24, 16, 1]
const b: f64[17, 24, 1]
let t[n < N, c < 17, h < 3, w < 1] = sum[d, e](x[n, d, h, w] * a[e, d, 0] * b[c, e, 0]) + 1
let u[n < N, c < 11, h < 3, w < 1] = t[n, c + 6, h, w]
let v[n < N, c < 11, h < 3, w < 1] = u[n, c, h, w] + pad(v[n, c, h - 1, w], 0)
output y[n, c, h, w] = v[n, c, h, w])");
}

}  // namespace
}  // namespace kirsch::core
