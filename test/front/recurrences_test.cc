#include <fmt/format.h>

#include "front/small_programs.h"

namespace kirsch::core {
namespace {

const TensorInfo& tensor_named(const Graph& graph, const std::string& name) {
  return graph.tensors.at(std::ranges::find(graph.tensors, name, &TensorInfo::name) - graph.tensors.begin());
}

TEST(Recurrences, ReadEarlierPositions) {
  expect_results({
      {"output y[i] = x[i] + 2 * pad(y[i - 1], 0)", {10, 40, 110, 260}},
      {"output y[i] = x[i] + pad(y[i + 1], 1)", {101, 91, 71, 41}},
      {"output y[i < 7] = where(i < 2, 1, y[i - 1] + y[i - 2])", {1, 1, 2, 3, 5, 8, 13}},
      {"output y[i] = x[i] + sum[j < i](y[j])", {10, 30, 70, 150}},
      {"output y[i] = x[i] - sum[i < j < N](y[j])", {-10, -10, -10, 40}},
      {"output y[i] = x[i] + where(i > 0, y[0], 0)", {10, 30, 40, 50}},
      {"output y[i, j] = m[i, j] + pad(y[i, j - 1], 0)", {1, 6, 9, 4, 6, 12}},
      {"output y[i, j] = m[i, j] + pad(y[i - 1, j], 0) + pad(y[i, j + 1], 0)", {9, 8, 3, 32, 19, 9}},
      {"let u[t < 3, i < N] = where(t == 0, x[i], u[t - 1, (i + 1) % N])\noutput y[i] = u[2, i]",
       {30, 40, 10, 20}},
  });
}

TEST(Recurrences, MayHaveSeveralStatements) {
  expect_results({
      {"let g[i] = x[i] + pad(y[i - 1], 0)\noutput y[i] = 2 * g[i]", {20, 80, 220, 520}},
      {"output y[i] = 2 * g[i]\nlet g[i] = x[i] + pad(y[i - 1], 0)", {20, 80, 220, 520}},
      {"let g[t < 2] = sum[j](pad(y[t - 1, j], 1))\noutput y[t, j] = m[t, j] * g[t]",
       {3, 15, 9, 108, 54, 162}},
      {"let g[j < 3, t < 2] = pad(y[t - 1, 2 - j], 0)\noutput y[t, j] = m[t, j] + g[j, t]",
       {1, 5, 3, 7, 7, 7}},
      // With no cycle.
      {"output y[i] = later[N - 1 - i] + x[i]\nlet later[i] = 2 * x[i]", {90, 80, 70, 60}},
  });
}

TEST(Recurrences, HaveTheTypeOfTheRestOfTheirExpression) {
  for (const auto& [value, type] :
       std::vector<std::pair<std::string, DType>>{{"x[i] + 0.9 * pad(y[i - 1], 0)", DType::F32},
                                                  {"f64(x[i]) + 0.9 * pad(y[i - 1], 0)", DType::F64},
                                                  {"u8(x[i]) + pad(y[i - 1], 0)", DType::U8},
                                                  {"i16(x[i]) - 3 * pad(y[i - 1], 1)", DType::I16},
                                                  {"i16(x[i]) + 0.5 * pad(y[i - 1], 0)", DType::F64},
                                                  {"u8(x[i]) + sum[j < i](y[j])", DType::I32},
                                                  {"(x[i] > 0) ^ pad(y[i - 1], x[0] > 0)", DType::Bool},
                                                  {"i64(x[i]) + (pad(y[i - 1], 0) >> 1)", DType::I64},
                                                  {"where(i == 0, 1, 2 * y[i - 1])", DType::I64},
                                                  {"where(i == 0, 1, y[i - 1] / 2)", DType::F32},
                                                  {"f64(pad(y[i - 1], 1))", DType::F64}}) {
    EXPECT_EQ(name_of(tensor_named(graph_after_prelude("output y[i < N] = " + value), "y").type),
              name_of(type))
        << value;
  }
  const Graph graph =
      graph_after_prelude("output g[i < N] = 2 * pad(h[i - 1], 0)\noutput h[i] = g[i] + f64(x[i])");
  EXPECT_EQ(tensor_named(graph, "g").type, DType::F64);
}

TEST(Recurrences, TakeTheirShapesFromEachOther) {
  const Graph graph = graph_after_prelude(
      "output g[t, j] = h[t, j] + 1\noutput h[t, j] = k[t, j]\noutput k[t < 5, j] = x[j] + pad(g[t - 1, j], "
      "0)");
  for (const char* name : {"g", "h", "k"}) EXPECT_EQ(tensor_named(graph, name).shape, (Shape{5, 4})) << name;
  expect_errors({
      {"output y[i, j < 2] = pad(y[i, j - 1], 1)",
       "index 'i' has no extent, since it subscripts only the recurrence itself; give it a bound: 'i < N'"},
      {"output y[i] = x[i] + pad(y[i - 1, 0], 0)", "'y' has 1 dimension, but is read with 2 subscripts"},
      {"let g[i] = x[i] + y[i]\noutput y[i < N, j < 2] = 1",
       "'y' has 2 dimensions, but is read with 1 subscript"},
      {"output y[i] = x[i] + y[i - 1]", "this read can fall outside 'y'"},
      {"output y[i] = x[i] + z[i]\ninput z: f32[N]", "'z'"},
  });
}

TEST(Recurrences, ThatCannotBeOrderedAreNamed) {
  const auto cycle = [](const char* reads) {
    return fmt::format(
        "this recurrence cannot be ordered: {}, and along no index are those reads sure to be at earlier "
        "positions, all in one direction",
        reads);
  };
  const std::string itself = cycle("'y' reads itself");
  expect_errors({
      {"output y = y + 1", itself},
      {"output y[i] = x[i] + y[i]", itself},
      {"output y[i] = x[i] + pad(y[i - 1], 0) + pad(y[i + 1], 0)", itself},
      {"output y[i] = x[i] + y[N - 1 - i]", itself},
      {"output y[i] = x[i] + y[(i - 1) % N]", itself},
      {"output y[i] = x[i] + sum[j <= i](y[j])", itself},
      {"output y[i] = x[i] + sum[j](y[j])", itself},
      {"output y[i] = y[ids[i]]", itself},
      {"output y[i] = x[i] + 1j * y[i]", itself},
      {"output y[i, j] = m[i, j] + pad(y[i - 1, j], 0) + y[i, j]", itself},
      {"output y[i]: blocked(0, 2) = x[i] + pad(y[i - 1], 0)",
       itself + "; it cannot run along a blocked dimension"},
      {"let g[i] = x[i] + y[i]\noutput y[i] = g[i]", cycle("'g' reads 'y', which reads 'g'")},
      {"let g[i] = x[i] + pad(y[i + 1], 0)\nlet h[i] = g[i]\noutput y[i] = x[i] + pad(h[i - 1], 0)",
       cycle("'g' reads 'y', which reads 'h', which reads 'g'")},
      // The statements that only read the cycle are not named.
      {"output y[i] = g[i]\nlet g[i] = x[i] + h[i]\nlet h[i] = g[i]",
       cycle("'g' reads 'h', which reads 'g'")},
  });
}

TEST(Recurrences, AlongTwoIndicesNeedEvenSteps) {
  EXPECT_TRUE(is_refused(
      [] {
        return KirProgram(
                   "dynamic A = 4, B = 5\nlet g[i < A, j < 3] = pad(y[i - 1, j], 1) + pad(y[i, j - 1], 0)\n"
                   "output y[i < B, j < 3] = pad(g[i, j], 0)")
            .elaborate_with({Size::of(Symbol{.number = 0, .typical = 4, .name = "A"}),
                             Size::of(Symbol{.number = 1, .typical = 5, .name = "B"})});
      },
      "'g' reads 'y', which reads 'g', along two indices; give the outer one the same extent in each"));
}

}  // namespace
}  // namespace kirsch::core
