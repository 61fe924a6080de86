#include "arrange/arrange.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "front/kir.h"

namespace kirsch::core {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Graph graph_of(const std::string& source) { return KirProgram(source, "test").elaborate({}); }

Sizes shape_of(const Graph& graph, std::string_view name) {
  return typical_sizes(std::ranges::find(graph.tensors, name, &TensorInfo::name)->shape);
}

std::vector<std::string> derived_in(const Graph& graph) {
  std::vector<std::string> names;
  for (const Stage& stage : graph.stages) {
    const TensorInfo& result = graph.tensors[stage.outputs[0].tensor];
    if (result.is_derived) names.push_back(result.name);
  }
  return names;
}

TEST(Arrange, GivesImagesTheirChannelsLast) {
  const Graph before = graph_of(
      "input x: f32[3, 20, 30]\nconst k: f32[16, 3, 3]\n"
      "let c[f, h, w < 28] = sum[d, r](x[d, h, w + r] * k[f, d, r])\n"
      "let p[f, h < 10, w] = max[r < 2](c[f, 2 * h + r, w])\n"
      "let t[w, h, f] = p[f, h, w]\n"
      "output y[w, h, f] = t[w, h, f]");
  EXPECT_EQ(effect_of_arranging(before), Arranging::ChangesLayouts);
  const Graph after = arrange(before);
  EXPECT_THAT(shape_of(after, "c"), ElementsAre(20, 28, 16));
  EXPECT_THAT(shape_of(after, "p"), ElementsAre(10, 28, 16));
  EXPECT_THAT(shape_of(after, "t"), ElementsAre(10, 28, 16));
  EXPECT_THAT(shape_of(after, "y"), ElementsAre(28, 10, 16));
  EXPECT_EQ(effect_of_arranging(after), Arranging::ChangesNothing);
}

TEST(Arrange, LeavesAFewPlanesAsTheyAre) {
  EXPECT_EQ(effect_of_arranging(graph_of("input x: f32[3, 20, 30]\nconst k: f32[3, 3, 3]\n"
                                         "let c[f, h, w < 28] = sum[d, r](x[d, h, w + r] * k[f, d, r])\n"
                                         "output y[f, h, w] = relu(c[f, h, w])")),
            Arranging::ChangesNothing);
}

TEST(Arrange, ContractsTheSmallerPairFirst) {
  const Graph after =
      arrange(graph_of("input a: f32[100, 50]\ninput b: f32[50, 60]\ninput c: f32[60, 4]\n"
                       "output y[i, l] = relu(sum[j, k](a[i, j] * b[j, k] * c[k, l]))"));
  EXPECT_EQ(after.stages.size(), 2);
  EXPECT_THAT(shape_of(after, "y.p1"), ElementsAre(50, 4));
}

TEST(Arrange, DerivesWhatConstantsDecide) {
  const Graph after =
      arrange(graph_of("input x: f32[8, 32]\nconst v: f32[48, 32]\nconst variance: f32[48]\n"
                       "let norm[n] = sqrt(sum[k](v[n, k] ** 2))\nlet w[n, k] = v[n, k] / norm[n]\n"
                       "let scale[n] = rsqrt(variance[n] + 0.001)\n"
                       "output y[m, n] = sum[k](x[m, k] * w[n, k]) * scale[n]"));
  EXPECT_THAT(derived_in(after), testing::UnorderedElementsAre("norm.derived", "w", "scale"));
  EXPECT_EQ(std::ranges::find(after.tensors, "w", &TensorInfo::name)->layout[0].block, 16);
}

TEST(Arrange, DerivesNoViewMaskOrHugeTable) {
  for (const char* let :
       {"const v: f32[64, 64]\nlet w[n, k] = v[k, n]", "let w[n < 64, k < 64] = f32(k <= n)",
        "const v: i8[64, 64]\nlet w[n, k] = f32(v[n, k]) / 3", "let w[n < 100000, k < 64] = sin(n * k)"}) {
    const std::string source =
        std::string("input x: f32[8, 64]\n") + let + "\noutput y[m, n] = sum[k](x[m, k] * w[n, k])";
    EXPECT_THAT(derived_in(arrange(graph_of(source))), IsEmpty()) << let;
  }
}

TEST(Arrange, ComputesOnlyWhatIsRead) {
  const Graph before = graph_of(
      "input x: f32[40, 32]\ninput w: f32[32, 32]\n"
      "let q[t, n] = sum[k](x[t, k] * w[k, n])\nlet keys[t, n] = exp(x[t, n])\n"
      "let s[t, j] = sum[n](q[t, n] * keys[j, n])\noutput y[j] = s[38, j] + s[39, j]");
  EXPECT_EQ(effect_of_arranging(before), Arranging::SavesWork);
  const Graph after = arrange(before);
  EXPECT_THAT(shape_of(after, "q"), ElementsAre(2, 32));
  EXPECT_THAT(shape_of(after, "keys"), ElementsAre(40, 32));
}

}  // namespace
}  // namespace kirsch::core
