#include "narrow/narrow.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "schedule/table.h"
#include "support/scheduled.h"
#include "target/host.h"

namespace kirsch::core {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

Target target_of(std::string_view name) { return target_named(name).value(); }

// `weights` is the range of the constant `w`.
Graph narrowed(const std::string& source, std::string_view target = "avx2",
               std::optional<ValueFacts> weights = std::nullopt) {
  Graph graph = KirProgram(source).elaborate();
  if (weights) std::ranges::find(graph.tensors, "w", &TensorInfo::name)->values = weights;
  return narrow_arithmetic(prepare_narrowing(std::move(graph)), target_of(target));
}

std::set<std::string_view> dots_in(const Graph& graph) {
  std::set<std::string_view> names;
  for (const FormulaNode& node : graph.stages.back().formula.nodes) {
    if (node.op == Op::Dot) names.insert(info_of(static_cast<Dot>(node.immediate)).name);
  }
  return names;
}

i64 derived_bytes(const Graph& graph, std::string_view stem) {
  i64 bytes = 0;
  for (const TensorInfo& tensor : graph.tensors) {
    if (tensor.is_derived && tensor.name.starts_with(stem))
      bytes += typical_count(tensor.shape) * bytes_of(tensor.type);
  }
  return bytes;
}

std::string matmul(std::string_view left, std::string_view right,
                   std::string_view term = "x[m, k] * w[k, n]") {
  return fmt::format("input x: {}[64, 256]\nconst w: {}[256, 64]\noutput y[m, n] = sum[k]({})", left, right,
                     term);
}

std::string blocks(int bits) {
  return fmt::format(R"(input x: i8[8, 4, 32]
input xs: f32[8, 4]
const w: u8[64, 4, {0}]
const ws: f32[64, 4]
output y[m, n] = sum[b](xs[m, b] * ws[n, b] * f32(sum[k](x[m, b, k] * (((w[n, b, k // {1}] >> ({2} * (k % {1}))) & {3}) - 2)))))",
                     4 * bits, 8 / bits, bits, (1 << bits) - 1);
}

int lane_bytes_of(std::string_view value) {
  return narrowed(fmt::format("input a: u8[640]\ninput b: u8[640]\noutput y[i] = {}", value))
      .stages.back()
      .formula.least_lane_bytes;
}

std::string refusal_of(const std::string& source, std::string_view chain,
                       const Target& target = target_of("avx2")) {
  try {
    static_cast<void>(scheduled(source, chain, target));
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(Dots, AreTheTargetsOwn) {
  EXPECT_THAT(dots_in(narrowed(matmul("u8", "i8"), "avx2")), ElementsAre("vpmaddwd"));
  EXPECT_THAT(dots_in(narrowed(matmul("u8", "i8"), "avx512")), ElementsAre("vpmaddwd"));
  EXPECT_THAT(dots_in(narrowed(matmul("u8", "i8"), "avx2+dot")), ElementsAre("vpdpbusd"));
  EXPECT_THAT(dots_in(narrowed(matmul("i8", "i8"), "avx512+dot")), ElementsAre("vpdpbusd"));
  EXPECT_THAT(dots_in(narrowed(matmul("i16", "i16", "i32(x[m, k]) * w[k, n]"), "avx512+dot")),
              ElementsAre("vpdpwssd"));
  EXPECT_THAT(dots_in(narrowed(matmul("u8", "u8"), "neon+dot")), ElementsAre("sdot"));
  EXPECT_THAT(dots_in(narrowed(matmul("u8", "i8"), "neon")), IsEmpty());
  EXPECT_THAT(dots_in(narrowed(matmul("i32", "i8"), "avx512+dot")), IsEmpty());
}

TEST(Dots, TakeLoneProductsOf16Bits) {
  const auto depthwise = [](std::string_view type, std::string_view target) {
    return dots_in(narrowed(fmt::format("input x: {0}[66, 32]\nconst w: {0}[3, 32]\n"
                                        "output y[i < 64, c] = sum[r](i32(x[i + r, c]) * w[r, c])",
                                        type),
                            target));
  };
  EXPECT_THAT(depthwise("u8", "avx2"), ElementsAre("vpmaddwd"));
  EXPECT_THAT(depthwise("i16", "avx512+dot"), ElementsAre("vpdpwssd"));
  EXPECT_THAT(depthwise("u16", "avx512+dot"), IsEmpty());
  EXPECT_THAT(depthwise("u8", "neon+dot"), IsEmpty());
}

TEST(Dots, SaturateNowhere) {
  const auto with_weights = [](i64 least, i64 most) {
    return dots_in(narrowed(matmul("u8", "i8"), "avx2", ValueFacts{least, most, -HUGE_VAL, HUGE_VAL}));
  };
  // Two products of 255 and 64 fit 16 bits, and with 65 they do not.
  EXPECT_THAT(with_weights(-64, 64), Contains("vpmaddubsw"));
  EXPECT_THAT(with_weights(-65, 65), ElementsAre("vpmaddwd"));
  EXPECT_THAT(dots_in(narrowed(matmul("u8", "i8", "(x[m, k] & 127) * w[k, n]"))), Contains("vpmaddubsw"));
}

TEST(Blocks, AreOneStageWhoseWeightsStayAsSmall) {
  for (const int bits : {2, 4}) {
    const Graph graph = narrowed(blocks(bits));
    EXPECT_THAT(graph.stages.back().formula.inner, Not(IsEmpty()));
    EXPECT_THAT(dots_in(graph), Contains("vpmaddubsw"));
    EXPECT_EQ(derived_bytes(graph, "w.words"), 64 * 4 * 32 * bits / 8);
  }
}

TEST(Blocks, KeepZeroPointsOutOfTheirWords) {
  std::string source = "const zero: u8[64, 4]\n" + blocks(4);
  source.replace(source.find("- 2"), 3, "- (zero[n, b] & 15)");
  for (const char* target : {"avx2", "avx512+dot", "neon+dot"})
    EXPECT_EQ(derived_bytes(narrowed(source, target), "w.words"), 64 * 4 * 32 / 2) << target;
}

TEST(Blocks, MayBePackedAlongTheOutputOrInThrees) {
  for (const char* weight :
       {"(w[b, k, n // 2] >> (4 * (n % 2))) & 15", "w[b, k // 3, n // 2] // (1 + 3 * (k % 3) + n % 2) % 3"}) {
    const Graph graph = narrowed(fmt::format(R"(input x: i8[8, 4, 48]
const w: u8[4, 48, 32]
const ws: f32[64, 4]
output y[m, n] = sum[b](ws[n, b] * f32(sum[k](x[m, b, k] * ({})))))",
                                             weight));
    const Stage& product = graph.stages.back();
    EXPECT_THAT(dots_in(graph), Contains("vpmaddubsw")) << weight;
    EXPECT_EQ(product.indices[1].size, 64) << weight;
    EXPECT_THAT(product.formula.inner, Not(IsEmpty())) << weight;
  }
}

TEST(Lanes, AreAsNarrowAsTheValues) {
  EXPECT_EQ(lane_bytes_of("minimum(a[i], b[i])"), 1);
  EXPECT_EQ(lane_bytes_of("u8(i32(a[i]) * 300 + b[i])"), 1);
  EXPECT_EQ(lane_bytes_of("u8((i32(a[i]) * b[i] + 128) >> 8)"), 2);
  EXPECT_EQ(lane_bytes_of("u8(i32(a[i]) * b[i] // 7)"), 4);
  EXPECT_EQ(lane_bytes_of("u8((i32(a[i]) + b[i]) // 3)"), 2);
  EXPECT_EQ(lane_bytes_of("u8((i32(a[i]) * b[i] + 600) >> 8)"), 4);
  EXPECT_EQ(lane_bytes_of("f32(a[i])"), 4);
}

TEST(Ranges, DropOnlyChecksThatCannotFail) {
  const auto checks_with = [](int entries) {
    const Graph graph = narrowed(fmt::format(
        "input a: u8[64]\ninput t: f32[{}]\nlet p[i] = a[i] >> 4\noutput y[i] = t[p[i]]", entries));
    return std::ranges::count(graph.stages.back().formula.nodes, Op::Require, &FormulaNode::op);
  };
  EXPECT_EQ(checks_with(16), 0);
  EXPECT_EQ(checks_with(15), 1);
}

TEST(Channels, MoveByShuffles) {
  const auto table_of = [](const std::string& source) {
    return print_table(scheduled(source, "search()", target_of("avx2")));
  };
  EXPECT_THAT(table_of("input x: u8[4096, 3]\noutput y[i] = x[i, 1]"), HasSubstr("interleaved] xR"));
  EXPECT_THAT(
      table_of("input a: u8[4096]\ninput b: u8[4096]\noutput y[i, c < 3] = where(c == 0, a[i], b[i])"),
      HasSubstr("width=32, interleaved] yR"));
}

TEST(Subscripts, ThatAllLanesShareLeaveTheVectorsWhole) {
  const std::string source = "input d: f32[64, 64]\ninput k: i64[]\noutput y[i, j] = d[i, j] + d[k, j]";
  EXPECT_THAT(print_table(scheduled(source, "search()", target_of("avx2"))), HasSubstr("lanes=j, width=8"));
  EXPECT_EQ(refusal_of(source, R"(tile(1, 2).move_output(0, lanes="j", width=2).complete())"), "");
}

TEST(Steps, SayWhatNestedSumsNeed) {
  EXPECT_THAT(refusal_of(blocks(4), "narrow().narrow()"), HasSubstr("already rewritten"));
  EXPECT_THAT(refusal_of(blocks(4), "narrow()", toy_target()), HasSubstr("no vectors to narrow"));
  const std::string one_stage = R"(input x: i8[8, 4, 32]
const w: i8[64, 4, 32]
const ws: f32[64, 4]
output y[m, n] = sum[b](ws[n, b] * f32(sum[k](x[m, b, k] * w[n, b, k]))))";
  const auto on_arm = [&](const std::string& steps) {
    return refusal_of(one_stage, "narrow()." + steps, target_of("neon+dot"));
  };
  EXPECT_THAT(on_arm("split(k=1)"), HasSubstr("k belongs to a sum within the sum"));
  EXPECT_THAT(on_arm(R"(move_output(0, lanes="b"))"), HasSubstr("an index of the output, which b is not"));
  EXPECT_THAT(on_arm(R"(tile(2, 8).move_output(0, lanes="n").move_output(0))"),
              HasSubstr("split(b=1) first"));
  EXPECT_EQ(on_arm(R"(tile(2, 8).move_output(0, lanes="n").split(b=1).move_output(0).complete())"), "");
  EXPECT_THAT(refusal_of(matmul("f32", "f32"), "move_left(1, convert=True)"), HasSubstr("convert= is for"));
}

}  // namespace
}  // namespace kirsch::core
