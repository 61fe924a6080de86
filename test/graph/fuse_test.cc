#include <gtest/gtest.h>

#include <set>

#include "front/kir.h"
#include "graph/passes/align.h"
#include "graph/passes/fuse_elementwise.h"
#include "graph/passes/inline_tensor.h"
#include "graph/passes/stage_builder.h"
#include "interpret/interpret.h"
#include "support/examples.h"
#include "support/guarded.h"
#include "support/random_program.h"

namespace kirsch::core {
namespace {

Graph graph_of(const std::string& source) { return KirProgram(source).elaborate(); }

int tensor_named(const Graph& graph, const std::string& name) {
  return static_cast<int>(std::ranges::find(graph.tensors, name, &TensorInfo::name) - graph.tensors.begin());
}

// What each stage writes: "m,v y". A generated tensor is "_".
std::string outline_of(const Graph& graph) {
  std::string outline;
  for (const Stage& stage : graph.stages) {
    for (const Use& output : stage.outputs) {
      const std::string& name = graph.tensors[output.tensor].name;
      outline += (name.find('.') == std::string::npos ? name : "_") + ",";
    }
    outline.back() = ' ';
  }
  return outline.substr(0, outline.size() - 1);
}

void expect_well_formed(const Graph& graph, const Stage& stage) {
  const bool is_empty = element_count(extents_of(stage.indices)) == 0;
  EXPECT_LE(stage.inputs.size() + stage.outputs.size(), max_operands);
  EXPECT_TRUE(std::ranges::is_sorted(stage.indices, {}, &IndexInfo::is_reduction));
  for (const Use& input : stage.inputs) {
    EXPECT_TRUE(is_empty || input.fill || !falls_outside(input, stage.indices, graph.tensors[input.tensor]));
    EXPECT_EQ(std::ranges::count(stage.inputs, input), 1);
    for (std::size_t d = 0; d < input.accesses.size(); ++d) {
      const Access& access = input.accesses[d];
      EXPECT_TRUE(graph.tensors[input.tensor].layout[d].block == 0 || access.terms.empty() ||
                  access.is_plain());
    }
  }
  for (std::size_t i = 0; i < stage.outputs.size(); ++i) {
    const TensorInfo& tensor = graph.tensors[stage.outputs[i].tensor];
    EXPECT_TRUE(is_empty || is_one_to_one(stage.outputs[i], stage.indices, tensor.shape)) << tensor.name;
    EXPECT_EQ(stage.formula.nodes[stage.formula.results[i]].type, tensor.type);
  }
  const std::vector<bool> is_in_epilogue = nodes_needed_by(stage.formula.nodes, stage.formula.results);
  for (std::size_t id = 0; id < is_in_epilogue.size(); ++id) {
    const std::optional<int> operand = operand_of(stage.formula.nodes[id]);
    if (!operand || !is_in_epilogue[id]) continue;
    for (const Access& access : stage.inputs[*operand].accesses) {
      for (const Term& term : access.terms) EXPECT_FALSE(stage.indices[term.index].is_reduction);
    }
  }
}

void expect_equivalent(const Graph& original, const Graph& rewritten, u64 seed = 0) {
  std::set<int> written;
  for (const Stage& stage : rewritten.stages) {
    expect_well_formed(rewritten, stage);
    for (const Use& input : stage.inputs) {
      const Role role = rewritten.tensors[input.tensor].role;
      ASSERT_EQ(written.contains(input.tensor), role == Role::Intermediate || role == Role::Output);
    }
    for (const Use& output : stage.outputs) ASSERT_TRUE(written.insert(output.tensor).second);
  }
  GuardedTensors tensors(original, seed);
  interpret(rewritten, tensors.addresses());
  EXPECT_EQ(tensors.fault(), "");
}

std::string fused_outline(const std::string& source) {
  const Graph graph = graph_of(source);
  const Graph fused = fuse_elementwise(graph);
  expect_equivalent(graph, fused);
  return outline_of(fused);
}

std::string inlined_outline(const std::string& source) {
  const Graph graph = graph_of(source);
  if (const auto cause = why_not_inline(graph, tensor_named(graph, "t"))) return *cause;
  const Graph inlined = inline_tensor(graph, tensor_named(graph, "t"));
  expect_equivalent(graph, inlined);
  return outline_of(inlined);
}

const std::string matrices = "input a: f32[6, 8]\ninput b: f32[8, 12]\ninput c: f32[6, 12]\n";
const std::string product = matrices + "let t[i, j] = sum[k](a[i, k] * b[k, j])\n";

TEST(Fuse, Examples) {
  const auto outline = [](const char* name) {
    return outline_of(fuse_elementwise(graph_of(example_source(name))));
  };
  EXPECT_EQ(outline("adam"), "m2,v2,p2");
  EXPECT_EQ(outline("dense"), "y");
  EXPECT_EQ(outline("softmax"), "top e total y");
  EXPECT_EQ(outline("layernorm"), "mean _ y");
  EXPECT_EQ(outline("attention"), "score top e total y");
  EXPECT_EQ(outline("blur"), "rows y");
  EXPECT_EQ(outline("conv_relu_pool"), "t y");
}

TEST(Fuse, AReductionWritesThroughTheViewsAfterIt) {
  EXPECT_EQ(fused_outline(product + "let u[i, h < 3, d < 4] = t[i, 4 * h + d]\n"
                                    "let v[h, i, d] = u[i, h, d]\n"
                                    "output y[h, i] = max[d](v[h, i, d])"),
            "v y");
}

TEST(Fuse, AnEpilogueWaitsForItsOtherInputs) {
  EXPECT_EQ(fused_outline(product + "output early[i] = max[j](t[i, j])\n"
                                    "let late[j] = sum[k](b[k, j])\n"
                                    "output y[i, j] = relu(t[i, j] + late[j])"),
            "late t,y early");
}

TEST(Fuse, MakesNoCycle) {
  EXPECT_EQ(fused_outline(product + "let top[i] = max[j](t[i, j])\noutput y[i, j] = t[i, j] - top[i]"),
            "t top y");
}

TEST(Fuse, OnlyViewsGoIntoAContraction) {
  const std::string tail = "\noutput y[i, j] = sum[k](t[i, k] * b[k, j])";
  EXPECT_EQ(fused_outline(matrices + "let t[i, k < 8] = c[i, k + 2]" + tail), "y");
  EXPECT_EQ(fused_outline(matrices + "let t[i, k] = a[i, k] + 1" + tail), "t y");
}

TEST(Fuse, AViewKeepsItsReadersPadding) {
  EXPECT_EQ(fused_outline(matrices +
                          "let t[j, i] = c[i, j]\noutput y[j < 12, i] = sum[r < 3](pad(t[j + r - 1, i], 5))"),
            "y");
  EXPECT_EQ(
      fused_outline(matrices +
                    "let t[j < 9, i] = c[i, j]\noutput y[j < 9, i] = sum[r < 3](pad(t[j + r - 1, i], 5))"),
      "t y");
}

TEST(Fuse, MergesSiblingsAndDropsDeadStages) {
  EXPECT_EQ(fused_outline(product + "output p[i, j] = c[i, j] + 1\noutput q[i, j] = c[i, j] * 2"), "p,q");
}

TEST(Fuse, LongChainsStopAtTheOperandLimit) {
  std::string source = "input x: f32[6000]\nlet t0[i < 2] = x[i]\n";
  for (int n = 1; n < 5000; ++n) source += fmt::format("let t{0}[i] = t{1}[i] + x[i + {0}]\n", n, n - 1);
  const Graph graph = graph_of(source + "output y[i] = t4999[i]");
  const Graph fused = fuse_elementwise(graph);
  ASSERT_EQ(fused.stages.size(), 2);
  EXPECT_LE(fused.stages[0].inputs.size() + fused.stages[0].outputs.size(), max_operands);
  GuardedTensors tensors(graph, 0, Data::SmallIntegers);
  interpret(fused, tensors.addresses());
  EXPECT_EQ(tensors.fault(), "");
}

TEST(Inline, SplitsTheReadersIndex) {
  EXPECT_EQ(inlined_outline(matrices + "let t[n < 48] = exp(a[n // 8, n % 8])\noutput y = sum[n](t[n] * n)"),
            "y");
}

TEST(Inline, KeepsTheFillOfAPaddedRead) {
  EXPECT_EQ(
      inlined_outline(matrices + "let t[i, j] = exp(a[i, j]) + j\noutput y[i < 9, j] = pad(t[i - 1, j], 7)"),
      "y");
}

TEST(Inline, MakesAReductionsReadersItsEpilogue) {
  EXPECT_EQ(inlined_outline(product + "output p[j, i] = t[i, j] * 2\noutput q[i, j] = t[i, j] + c[i, j]"),
            "p,q");
}

TEST(Inline, SaysWhyNot) {
  EXPECT_EQ(
      inlined_outline(product + "output y[i] = max[j](t[i, j])"),
      "'t' cannot be inlined: it is a reduction, and 'y' cannot be its epilogue: that is a reduction too");
  EXPECT_EQ(inlined_outline(product + "output y[i] = t[i, 0]"),
            "'t' cannot be inlined: it is a reduction, and 'y' cannot be its epilogue: it does not read each "
            "element exactly once, in order");
  EXPECT_EQ(inlined_outline(matrices + "input ids: i32[3]\nlet t[i] = a[i, 0] + 1\noutput y[n] = t[ids[n]]"),
            "'t' cannot be inlined: 'y' reads it at a computed position");
  EXPECT_EQ(inlined_outline(matrices + "output t[i] = a[i, 0]"),
            "'t' is not an intermediate; only a `let` can be inlined");
}

TEST(RandomPrograms, KeepTheirResultsWhenFusedOrInlined) {
  for (u64 seed = first_test_seed(); seed < first_test_seed() + (400 * test_scale()) && !HasFailure();
       ++seed) {
    const std::string source =
        random_program(seed, {.most_statements = 9, .most_points = seed % 8 == 0 ? 3000 : 100});
    SCOPED_TRACE(fmt::format("KIRSCH_TEST_SEED={}\n{}", seed, source));
    ASSERT_NO_THROW({
      const Graph graph = graph_of(source);
      expect_equivalent(graph, fuse_elementwise(graph), seed);
      Graph inlined = graph;
      for (int tensor = 0; tensor < std::ssize(graph.tensors); ++tensor) {
        if (!why_not_inline(inlined, tensor)) inlined = inline_tensor(inlined, tensor);
      }
      expect_equivalent(graph, inlined, seed);
    });
  }
}

}  // namespace
}  // namespace kirsch::core
