#include <gmock/gmock.h>

#include "base/passes.h"
#include "front/kir.h"
#include "graph/print.h"
#include "graph/verify.h"

namespace kirsch::core {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Graph two_stages() {
  return KirProgram(
             "input x: f32[9]\nlet t[i] = x[i] * 2\noutput y[i < 4] = max[r < 3](pad(t[2 * i + r - 1], 5))")
      .elaborate();
}

TEST(Graph, PrintsItsTensorsAndStages) {
  EXPECT_EQ(print(two_stages()), R"(input x: f32[9] strides(1)
let t: f32[9] strides(1)
output y: f32[4] strides(1)
stage(i < 9):
  %0: f32 = x[i]
  %1: f32 = 2
  %2: f32 = multiply %0 %1
  t[i] = %2
stage(i < 4, reduce r < 3):
  %0: f32 = pad(t[2 * i + r - 1], 5)
  %1: f32 = reduce maximum %0
  y[i] = %1
)");
}

TEST(Graph, IsRejectedForEachBreach) {
  const std::vector<std::pair<std::function<void(Graph&)>, std::string>> breaches = {
      {[](Graph& g) { std::swap(g.stages[0], g.stages[1]); }, "read before it is written: t"},
      {[](Graph& g) { g.stages.push_back(g.stages[0]); }, "written twice: t"},
      {[](Graph& g) { g.stages.pop_back(); }, "never written: y"},
      {[](Graph& g) { g.stages[1].inputs[0].fill.reset(); }, "leaves its tensor, with no fill: t"},
      {[](Graph& g) { g.stages[0].inputs[0].tensor = 7; }, "names no tensor"},
      {[](Graph& g) { g.stages[0].inputs[0].accesses[0].terms[0].index = 1; },
       "not distinct indices in order: x"},
      {[](Graph& g) { g.stages[0].outputs[0].tensor = 0; }, "may only read: x"},
      {[](Graph& g) { g.stages[0].formula.nodes[2].arguments[0] = 2; }, "before its argument"},
      {[](Graph& g) { g.tensors[0].type = DType::I32; }, "has not its tensor's type: x"},
      {[](Graph& g) { g.tensors[2].type = DType::I32; }, "has not its output's type: y"},
      {[](Graph& g) { g.stages[1].formula.reduction.reset(); }, "with no reduction"}};
  EXPECT_NO_THROW(verify(two_stages()));
  for (const auto& [breach, words] : breaches) {
    Graph graph = two_stages();
    breach(graph);
    EXPECT_THAT([&] { verify(graph); }, ThrowsMessage<std::logic_error>(HasSubstr(words))) << print(graph);
  }
}

TEST(Passes, AreLoggedAndAFaultyOneIsNamed) {
  const std::array<Pass<Graph>, 2> passes = {
      {{"keep", [](Graph graph) { return graph; }}, {"drop", [](Graph graph) {
                                                       graph.stages.pop_back();
                                                       return graph;
                                                     }}}};
  std::vector<std::string> names;
  const PassLog log = [&](const PassReport& report) {
    names.emplace_back(report.name);
    EXPECT_THAT(report.text, HasSubstr("stage(i < 9)"));
  };
  EXPECT_THAT([&] { run_passes<Graph>(two_stages(), passes, log); },
              ThrowsMessage<std::logic_error>(HasSubstr("The pass `drop` made it")));
  EXPECT_THAT(names, testing::ElementsAre("keep", "drop"));
}

}  // namespace
}  // namespace kirsch::core
