// Guarded reads, and the ranges of reductions.
#include "front/small_programs.h"

namespace kirsch::core {
namespace {

TEST(Guards, KeepAReadInRange) {
  expect_results({
      {"output y[i < N] = where(0 < i < N - 1, x[i - 1] + x[i + 1], 0)", {0, 40, 60, 0}},
      {"output y[i < N] = where(i == 0, 7, x[i - 1])", {7, 10, 20, 30}},
      {"output y[i < N] = where(i != N - 1, x[i + 1], 7)", {20, 30, 40, 7}},
      {"output y[i < N] = where((i == 0) | (i == 3), 7, x[i - 1] + x[i + 1])", {7, 40, 60, 7}},
      {"output y[i < N] = where(i < 1, 1, where(i < 2, 2, x[i - 2]))", {1, 2, 10, 20}},
      {"output y[i < 6] = where(abs(i - 3) < 2, x[i - 2], 0)", {0, 0, 10, 20, 30, 0}},
      {"output y[i < 6] = where(i % 2 == 1, x[(i - 1) // 2], 0)", {0, 10, 0, 20, 0, 30}},
      {"output y[i < 2, j < 3] = where(j >= i, x[j - i], 0)", {10, 20, 30, 0, 10, 20}},
      {"output y[i < 3] = where(i > 0, sum[j < 3](x[i + j - 1]), 0)", {0, 60, 90}},
      {"output y = where(N > 9, x[9], 1)", {1}},
  });
}

TEST(Guards, ThatAreTooWeakAreRefused) {
  const std::string outside = "this read can fall outside 'x': subscript 1";
  expect_errors({
      {"output y[i < N] = where(i > 0, x[i - 2], 0)", outside},
      {"output y[i < N] = where(i > 0, 0, x[i - 1])", outside},
      {"output y[i < N] = where(i > 0, x[i - 1] + x[i + 1], 0)", outside},
      {"output y[i < N] = where((i > 0) | (i < 2), x[i - 1], 0)", outside},
      {"output y[i < N] = where(i != 1, x[i - 1], 0)", outside},
      {"output y[i < N] = where(x[i - 1] > 0, 1, 0)", outside},
      {"output y[i < N] = where(i > 0, 1, 0) * x[i - 1]", outside},
      {"output y[i < N] = where(x[i] > 0, x[i - 1], 0)", outside},
  });
}

TEST(Guards, ExcuseOnlyTheGathersThatTheyDiscard) {
  const char* const guarded = "output y[i] = where(ids[i] < N, x[ids[i]], 7)";
  EXPECT_EQ(result_of(guarded, {1, 99, -1}), (Elements{20, 7, 40}));
  EXPECT_TRUE(is_refused([&] { result_of(guarded, {1, -9, 0}); }, "subscript 1 of 'x' is out of range"));
  const char* const ranged = "output y[i < 3] = sum[j < i](x[ids[j]])";
  EXPECT_EQ(result_of(ranged, {1, 2, 99}), (Elements{0, 20, 50}));
  EXPECT_TRUE(is_refused([&] { result_of(ranged, {1, 99, 2}); }, "must be from -4 to 3, and is 99"));
}

TEST(Guards, AreNeedlessInAnEmptyResult) {
  expect_results({{"input e: f32[0]\noutput y[i < 0] = e[(i + 1) % 0] + e[clip(i, 0, -1)]", {}},
                  {"input e: f32[0]\noutput y[i < 0] = max[j <= i](e[j])", {}}});
}

TEST(Ranges, MayUseOuterIndices) {
  expect_results({
      {"output y[i < N] = sum[j <= i](x[j])", {10, 30, 60, 100}},
      {"output y[i < N] = sum[j < i](x[j])", {0, 10, 30, 60}},
      {"output y[i < N] = sum[i < j](x[j])", {90, 70, 40, 0}},
      {"output y[i < N] = prod[i < j < N](x[j])", {24000, 1200, 40, 1}},
      {"output y[i < N] = sum[i - 1 <= j <= i](pad(x[j], 1))", {11, 30, 50, 70}},
      {"output y[i < N] = mean[maximum(i - 1, 0) <= j <= i](x[j])", {10, 15, 25, 35}},
      {"output y[i < N] = min[i <= j < minimum(i + 2, N)](-x[j])", {-20, -30, -40, -40}},
      {"output y[i < N] = max[j <= i](-j - 1)", {-1, -1, -1, -1}},
      {"output y[i < 3] = argmin[i <= j < 3](m[1, j])", {1, 1, 2}},
      {"output y[i < 2] = argmax[i <= j < i + 2](m[0, j])", {1, 1}},
      {"output y[i < N] = sum[j <= i](x[i - j] * j)", {0, 10, 40, 100}},
      {"output y = sum[i < N, j < i](x[i] - x[j])", {100}},
      {"output y = sum[1 <= j < 3](x[j])", {50}},
      {"output y = sum[-2 <= j <= 2](j * j)", {10}},
      {"output y = sum[3 <= j < 1](x[j])", {0}},
  });
}

TEST(Ranges, MayUseData) {
  const char* const rows = "output y[i < 2] = sum[ids[i] <= p < ids[i + 1]](x[p])";
  EXPECT_EQ(result_of(rows, {0, 1, 4}), (Elements{10, 90}));
  // An empty range may be anywhere.
  EXPECT_EQ(result_of(rows, {9, 9, -3}), (Elements{0, 0}));
  const std::string leaves =
      "p.kir:5: a bound of 'p' must keep it within the dimension that it subscripts, from 0 to 3, and is ";
  EXPECT_TRUE(is_refused([&] { result_of(rows, {0, 1, 5}); }, leaves + "5"));
  EXPECT_TRUE(is_refused([&] { result_of(rows, {-1, 1, 2}); }, leaves + "-1"));
  EXPECT_EQ(result_of("output y[i] = sum[p < minimum(ids[i], 4)](p)", {3, -1, 99}), (Elements{3, 0, 6}));
  EXPECT_EQ(result_of("output y[i] = sum[p < u8(ids[i])](1)", {3, 0, 255}), (Elements{3, 0, 255}));
}

TEST(Ranges, OfAnExtremeMustNotBeEmpty) {
  for (const std::string reducer : {"max", "min", "argmax", "argmin"}) {
    const std::string empty = "'" + reducer + "' of an empty range has no value";
    expect_errors({{"output y[i < N] = " + reducer + "[j < i](x[j])",
                    empty + ", as at i = 0; keep it from there with where(...)"},
                   {"output y[i < 1] = " + reducer + "[j < i](x[j])", empty},
                   {"output y = " + reducer + "[2 <= j < 2](x[j])", empty}});
    const std::string rows = "output y[i < 2] = " + reducer + "[ids[i] <= p < ids[i + 1]](x[p])";
    EXPECT_TRUE(is_refused([&] { result_of(rows, {0, 2, 2}); }, "p.kir:5: " + empty));
  }
  expect_results({{"output y[i < N] = where(i > 0, max[j < i](x[j]), 0)", {0, 10, 20, 30}},
                  {"output y[i < 1] = where(i > 0, max[j < i](x[j]), 7)", {7}}});
  EXPECT_EQ(result_of("output y[i < 2] = where(ids[i] < ids[i + 1], max[ids[i] <= p < ids[i + 1]](x[p]), 7)",
                      {0, 2, 2}),
            (Elements{20, 7}));
}

TEST(Ranges, ThatAreMalformedAreExplained) {
  expect_errors({
      {"output y[i < N] = sum[j > i](x[j])",
       "a range is written from low to high, as in sum[i < j < N](...)"},
      {"output y[i < N] = sum[N > j >= i](x[j])", "a range is written from low to high"},
      {"output y[i] = sum[j < x[i]](x[j])", "a bound of 'j' is not an integer; convert it with i64(...)"},
      {"output y[i] = sum[j < ids[i]](j)",
       "'j' subscripts no dimension alone, so nothing says how far its range can reach; write that bound as "
       "minimum(..., N)"},
      {"output y[i] = sum[ids[i] <= j < 4](j)", "write that bound as maximum(..., 0)"},
      {"output y[i < N] = sum[i <= j](j)", "index 'j' has no extent"},
      {"output y[i < N] = sum[j <= i + 1](x[j])", "this read can fall outside 'x'"},
      {"output y[i < N] = sum[j <= 2 ** 70](x[j])", "64 bits"},
      {"output y[i < 2] = argmax[r <= i, s](m[r, s])",
       "over several indices, positions are counted from 0 up to fixed bounds, so they take no range"},
  });
}

}  // namespace
}  // namespace kirsch::core
