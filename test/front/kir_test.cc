#include "front/kir.h"

#include <cmath>

#include "front/small_programs.h"
#include "support/examples.h"
#include "support/random.h"
#include "support/random_program.h"

namespace kirsch::core {
namespace {

constexpr double infinity = HUGE_VAL;

std::size_t count_ops(const Graph& graph, Op op) {
  std::size_t count = 0;
  for (const Stage& stage : graph.stages)
    count += std::ranges::count(stage.formula.nodes, op, &FormulaNode::op);
  return count;
}

std::string repeated(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

TEST(Kir, OperatorsAreAsInPython) {
  // Each is folded as a constant, then computed from an index, then from a tensor.
  const std::vector<std::pair<std::string, double>> cases = {{"-V ** 2", -9},
                                                             {"2 ** V ** 2", 512},
                                                             {"2.0 ** -V * 16", 2},
                                                             {"10 - V - 2", 5},
                                                             {"-7 // V", -3},
                                                             {"-7 % V", 2},
                                                             {"7 % -V", -2},
                                                             {"fmod(-7, V)", -1},
                                                             {"V // 0 + V % 0", 0},
                                                             {"1 << V + 1", 16},
                                                             {"-100 >> V", -13},
                                                             {"1 | V ^ 6 & 5", 7},
                                                             {"~V", -4},
                                                             {"1 < V <= 3", 1},
                                                             {"5 > V > 4", 0},
                                                             {"1 < 2 < V != 4", 1},
                                                             {"V / 2", 1.5},
                                                             {"-7.5 // V", -3},
                                                             {"-7.5 % V", 1.5},
                                                             {"round(V - 0.5)", 2},
                                                             {"clip(V, 4, 9)", 4},
                                                             {"hypot(V, 4)", 5},
                                                             {"sign(-V)", -1},
                                                             {"relu(2 - V)", 0},
                                                             {"u8(V * 100)", 44},
                                                             {"i8(V * 1e3)", 127},
                                                             {"i32(V * nan)", 0},
                                                             {"isinf(V * inf)", 1},
                                                             {"isnan(V * nan)", 1},
                                                             {"isfinite(V / 0)", 0},
                                                             {"0x1_0 + 0b11 * V", 25},
                                                             {"where(V, .5, 1e1)", 0.5},
                                                             {"minimum(V, 2) + maximum(V, 2)", 5},
                                                             {"(V > 1) + (V > 2)", 1},
                                                             {"(V > 1) * 2.5", 2.5}};
  for (const auto& [pattern, expected] : cases) {
    for (const char* three : {"3", "(i + 3)", "(ids[i] + 1)"}) {
      std::string text;
      for (const char c : pattern) text += c == 'V' ? three : std::string(1, c);
      EXPECT_EQ(result_of("output y[i < 1] = " + text), Elements{expected}) << text;
    }
  }
}

TEST(Kir, TypesFollowNumPy) {
  std::string inputs = "size D = 2\n";
  for (const char* type :
       {"bool", "i8", "i16", "i32", "i64", "u8", "u32", "u64", "f16", "bf16", "f32", "f64"}) {
    inputs += fmt::format("input a_{0}: {0}[]\n", type);
  }
  const std::vector<std::pair<std::string, std::string>> cases = {{"a_i8 + a_u8", "i16"},
                                                                  {"a_u32 + a_i8", "i64"},
                                                                  {"a_u64 + a_i8", "f64"},
                                                                  {"a_i16 * a_f16", "f32"},
                                                                  {"a_i32 * a_f32", "f64"},
                                                                  {"a_u8 * a_bf16", "bf16"},
                                                                  {"a_f16 + a_bf16", "f32"},
                                                                  {"a_u8 + 1", "u8"},
                                                                  {"a_u8 * 0.5", "f64"},
                                                                  {"a_u8 / a_u8", "f64"},
                                                                  {"a_f16 / sqrt(D)", "f16"},
                                                                  {"a_f32 * i", "f32"},
                                                                  {"a_u8 + i", "u8"},
                                                                  {"sqrt(D)", "f32"},
                                                                  {"i / D", "f32"},
                                                                  {"i * D", "i64"},
                                                                  {"i < D", "bool"},
                                                                  {"sqrt(a_u8)", "f16"},
                                                                  {"sqrt(a_i16)", "f32"},
                                                                  {"floor(a_i16)", "i16"},
                                                                  {"a_bool + a_bool", "bool"},
                                                                  {"a_bool + 1", "i64"},
                                                                  {"a_bool // a_bool", "i8"},
                                                                  {"where(a_bool, 1, 0) * a_f16", "f16"},
                                                                  {"sum[k < 2](a_bool)", "i32"},
                                                                  {"sum[k < 2](a_u8 * a_i8)", "i32"},
                                                                  {"sum[k < 2](a_i8 * a_f32)", "f32"},
                                                                  {"sum[k < 2](a_f32 > 0)", "i32"},
                                                                  {"sum[k < 2](a_f16)", "f16"},
                                                                  {"max[k < 2](a_u8)", "u8"},
                                                                  {"argmax[k < 2](a_u8)", "i64"},
                                                                  {"a_f32 / sum[k < 2](k)", "f32"},
                                                                  {"0xffffffffffffffff", "u64"}};
  for (const auto& [text, type] : cases) {
    const Graph graph = graph_of(inputs + "output y[i < 2] = " + text);
    expect_well_formed(graph);
    EXPECT_EQ(name_of(std::ranges::find(graph.tensors, "y", &TensorInfo::name)->type), type) << text;
  }
}

TEST(Kir, IndicesAsValuesStayInThirtyTwoBits) {
  const Graph graph = graph_after_prelude("output y[i, j] = where(j <= i, m[i, j], sqrt(i * j % 3) - 0.1)");
  for (const FormulaNode& node : graph.stages[0].formula.nodes) EXPECT_LE(bytes_of(node.type), 4);
  expect_results({{"output y[i < 3] = f64(1) * sqrt(i)", {0, 1, std::sqrt(2.0)}},
                  {"output y[i < 3] = i * i * 2000000000", {0, 2e9, 8e9}}});
}

TEST(Kir, NarrowTypes) {
  EXPECT_EQ(run_graph(graph_of("input x: u8[2]\ninput w: i8[2]\noutput y = sum[k](x[k] * w[k])"),
                      {{"x", {255}}, {"w", {127}}}),
            Elements{64770});
  EXPECT_EQ(run_graph(graph_of("input x: u8[1]\ninput w: i8[1]\noutput y = sum[k]((x[k] - 128) * w[k])"),
                      {{"x", {3}}, {"w", {1}}}),
            Elements{-125});
  expect_results({{"let b[i] = x[i] > 15\noutput y = sum[i](~b[i])", {1}},
                  {"output y[i] = u8(x[i]) < 300", {1, 1, 1, 1}},
                  {"output y[i] = u64(ids[i]) > ids[i]", {0, 1, 0}},
                  {"output y[i] = u64(ids[i]) == ids[i]", {1, 0, 1}},
                  {"output y = f16(2048) + 1 - 2048", {1}},
                  {"let t = f16(2048) + 1\noutput y = t - 2048", {0}},
                  {"output y = f16(0.1) == 0.1", {1}}});
}

TEST(Kir, Reductions) {
  expect_results({{"output y[i] = sum[j](m[i, j]) + 1", {10, 13}},
                  {"output y = prod[i, j](m[i, j])", {720}},
                  {"output y = min[i](max[j](m[i, j]))", {5}},
                  {"output y[i] = x[i] - sum[k](x[k]) / N", {-15, -5, 5, 15}},
                  {"output y[i] = max[j](m[i, j]) - min[j](m[i, j])", {4, 4}},
                  {"output y[i] = sum[j](m[i, j] - min[k](m[k, j]))", {3, 6}},
                  {"output y[i] = argmax[j](m[i, j])", {1, 2}},
                  {"output y = argmin[i, j](abs(m[i, j] - 2))", {4}},
                  {"output y = argmax[i](minimum(x[i], 20))", {1}},
                  {"output y = argmin[i](where(i >= 2, nan, x[i]))", {2}},
                  {"output y[i < 2] = m[i, argmax[j](m[i, j])]", {5, 6}},
                  {"output y = max[i](x[i] > 35)", {1}},
                  {"output y[i < 2] = sum[k < 0](x[k + 9]) + x[i]", {10, 20}}});
}

TEST(Kir, OneReductionAndItsEpilogueAreOneStage) {
  const std::vector<std::pair<std::string, std::size_t>> cases = {
      {"output y[i] = relu(sum[j](m[i, j]) + 1)", 1},
      {"output y[i] = sum[j](m[i, j]) * sum[j](m[i, j])", 1},
      {"output y[i, j] = m[i, j] / sum[k](m[i, k])", 2},
      {"output y[i] = argmax[j](m[i, j])", 2}};
  for (const auto& [text, stages] : cases) EXPECT_EQ(graph_after_prelude(text).stages.size(), stages) << text;
}

TEST(Kir, Padding) {
  expect_results(
      {{"output y[i < 6] = pad(x[i - 1], -inf)", {-infinity, 10, 20, 30, 40, -infinity}},
       {"output y[i < 7] = pad(x[i], m[1, i - N])", {10, 20, 30, 40, 4, 2, 6}},
       {"output y[i < 8] = pad(m[0, i], pad(x[i - 3], m[1, i - 7]))", {1, 5, 3, 10, 20, 30, 40, 4}},
       {"output y[i < 6] = pad(x[i], x[2 * N - 2 - i])", {10, 20, 30, 40, 30, 20}},
       {"output y[i < 6] = pad(x[i], sum[j](m[i - N, j]))", {10, 20, 30, 40, 9, 12}},
       {"output y[i < 4] = pad(ids[i], 0.5)", {2, -1, 0, 0.5}},
       {"output y[i < 4] = pad(x[i * i], 7)", {10, 20, 7, 7}},
       {"output y[i < 2] = pad(x[i + 9], i)", {0, 1}},
       {"output y[i] = pad(m[ids[i], i + 1], 9)", {9, 6, 9}},
       {"output y[i] = pad(x[3 - i], x[99 * ids[i]])", {40, 30, 20}},
       {"input e: f32[0]\noutput y[i < 2] = pad(e[i], x[i])", {10, 20}}});
}

TEST(Kir, DivisionByConstantsIsAffineWhereAnIndexSplits) {
  const ResultCases affine = {
      {"output y[i < 6] = m[i // 3, i % 3]", {1, 5, 3, 4, 2, 6}},
      {"output y[i < 6] = m[i % 2, i // 2] + i", {1, 5, 7, 5, 7, 11}},
      {"output y[i < 8] = x[(7 - i) // 2]", {40, 40, 30, 30, 20, 20, 10, 10}},
      {"output y[i < 8] = x[i % 2 * 2 + i // 2 % 2]", {10, 30, 20, 40, 10, 30, 20, 40}},
      {"output y = sum[k < 6](m[k // 3, k % 3] * k)", {61}}};
  expect_results(affine);
  for (const auto& entry : affine) EXPECT_EQ(count_ops(graph_after_prelude(entry.first), Op::Subscript), 0);
  expect_results({{"output y[i < 5] = x[i // 2]", {10, 10, 20, 20, 30}},
                  {"output y[i < 4] = x[(i + 1) % N]", {20, 30, 40, 10}},
                  {"output y[i < 4] = x[i - i % 2 + i * i // 9]", {10, 10, 30, 40}},
                  {"output y[i < 6] = x[clip(i - 1, 0, N - 1)]", {10, 10, 20, 30, 40, 40}},
                  {"output y[i < 6] = x[where(i < N, i, 6 - i)]", {10, 20, 30, 40, 30, 20}},
                  {"output y[i < 5] = x[i32(floor(i * 0.75))]", {10, 10, 20, 30, 40}}});
}

TEST(Kir, GathersAreCheckedAtRunTime) {
  EXPECT_EQ(result_of("output y[i] = x[ids[i]]", {3, -4, -1}), (Elements{40, 10, 40}));
  EXPECT_EQ(result_of("output y = x[pad(ids[9], -1)]"), Elements{40});
  for (const double id : {4.0, -5.0, 4294967296.0}) {
    EXPECT_TRUE(is_refused([&] { result_of("output y[i] = x[ids[i]]", {id}); },
                           "p.kir:5: subscript 1 of 'x' is out of range: it must be from -4 to 3"));
  }
  EXPECT_TRUE(is_refused([] { result_of("output y[i] = x[u64(ids[i])]"); }, "out of range"));
  EXPECT_TRUE(
      is_refused([] { result_of("input e: f16[0]\noutput y[i] = e[ids[i]]"); }, "the dimension is empty"));
  EXPECT_EQ(result_of("input e: f32[0]\noutput y[i < 0] = e[ids[i]]"), Elements{});
  EXPECT_EQ(count_ops(graph_after_prelude("output y[i] = x[ids[i] % N]"), Op::Require), 0);
}

TEST(Kir, Layouts) {
  const Graph graph = graph_of(
      "input a: f32[2, 20, 3] blocked(1, 16)\ninput b: f32[2, 3] strides(-8, 2) offset(10)\n"
      "let t[i, j]: col_major = b[i, j]\noutput y[c < 4]: blocked(0, 2) = a[1, c + 15, c // 2] + t[1, 2]");
  EXPECT_EQ(graph.tensors[0].layout, blocked({2, 20, 3}, 1, 16));
  EXPECT_EQ(graph.tensors[1].layout, (Layout{{-8}, {2}}));
  EXPECT_EQ(graph.tensors[1].offset, 10);
  EXPECT_EQ(graph.tensors[1].alignment_bytes, 8);
  EXPECT_EQ(graph.tensors[2].layout, column_major({2, 3}));
  EXPECT_EQ(run_graph(graph, {{"a", {1, 2, 3, 4, 5, 6, 7}}, {"b", {100}}}), (Elements{101, 104, 101, 104}));
}

TEST(Kir, SizesFollowOverridesAndShapes) {
  const KirProgram program(
      "size M = 4, N = 2 * M, K = 5, H = 3, P = H + 2\ninput a: f32[M, 3 * K + 1]\nconst b: f32[N, P]\n"
      "output y[i < N, h < H] = 0");
  EXPECT_EQ(program.elaborate({{"M", 7}}).tensors.back().shape, (Sizes{14, 3}));
  EXPECT_EQ(program.infer_sizes({{"a", {9, 7}}, {"b", {18, 8}}}),
            (SizeValues{{"M", 9}, {"N", 18}, {"K", 2}, {"P", 8}, {"H", 6}}));
  EXPECT_EQ(program.size_names().size(), 5);
  EXPECT_EQ(program.declarations()[1].role, Role::Constant);
  const auto infer = [&](const Sizes& shape, const SizeValues& given) {
    return [=] { (void)program.infer_sizes({{"a", shape}}, given); };
  };
  EXPECT_TRUE(is_refused(infer({9, 8}, {}),
                         "'a' has shape [9, 8], but the program needs [9, 16], with M = 9, K = 5"));
  EXPECT_TRUE(is_refused(infer({9, 7}, {{"M", 2}}), "needs [2, 7]"));
  EXPECT_TRUE(is_refused(infer({9}, {}), "needs 2 dimensions"));
  EXPECT_TRUE(is_refused([&] { (void)program.elaborate({{"Q", 1}}); }, "no size 'Q'; it has M, N, K, H, P"));
}

TEST(Kir, AnErrorShowsItsPlace) {
  EXPECT_TRUE(is_refused([] { graph_of("input x: f32[4] # é\r\noutput\ty[i] = x[i] + sqr(2)\r\n"); },
                         "p.kir:2:22: there is no function 'sqr'; did you mean 'sqrt'?\n"
                         "  output\ty[i] = x[i] + sqr(2)\n"
                         "        \t              ^"));
  EXPECT_TRUE(is_refused([] { graph_of("output y = " + repeated("1 + ", 1000) + "$ + 1"); },
                         "p.kir:1:4012: unexpected character '$'\n  ...+ 1 + "));
}

TEST(Kir, SyntaxErrors) {
  expect_errors(
      {{"", "the program has no output"},
       {"y[i] = x[i]", "expected 'size', 'dynamic', 'input', 'const', 'let' or 'output', but found 'y'"},
       {"output y[i] = x[i] +\nx[i]", "expected a value, but found the end of the line"},
       {"output y[i] = x[i]\n+ x[i]", "put the whole expression in brackets"},
       {"output y[i] = (x[i]", "5:15: this '(' is never closed"},
       {"output y[i] = x[i)", "expected ']', but found ')'"},
       {"output y[i] = 2x[i]", "'2x' is not a number"},
       {"output y[i] = x[i] \xff", "unexpected byte 0xff"},
       {"output y[i] = x[i] > 0 and x[i] < 1", "write (a) & (b)"},
       {"output y[i] = max(x[i], 0)", "write maximum(a, b)"},
       {"output y[i] = sum(x[i])", "needs the indices that it reduces over"},
       {"output y[i] = exp(x[i], 1)", "'exp' takes 1 argument, not 2"},
       {"output y[i] = x(i)", "read it with square brackets"},
       {"output y[i] = m[i]", "'m' has 2 dimensions, but is read with 1 subscript"},
       {"output y[i] = idz[i]", "'idz' is not declared; did you mean 'ids'?"},
       {"output y[i] = m[i, k]", "in a reduction such as sum[k](...)"},
       {"output y[i < N] = y[i]", "cannot be ordered: 'y' reads itself"},
       {"output x[i] = m[i, 0]", "'x' is already declared, at p.kir:2"},
       {"output y[i] = sum[i](x[i])", "index 'i' is already in use"},
       {"output y[N] = 0", "write 'i < N'"},
       {"output y[i] = x[i + 1]", "index 'i' has no extent"},
       {"output y[i < N, k < i] = x[k]", "a size is made of literals and sizes, so not of 'i'"},
       {"output y[i] = pad(x[i] + 1, 0)", "',' and the value outside the tensor"},
       {"output y[i]: f16 = x[i]", "write f16(...)"},
       {"input z: real[2]", "expected a type"},
       {"input z: float32[2]", "there is no type 'float32'; write f32"},
       {"output y[i] = float64(x[i])", "no function 'float64'; write f64(x)"},
       {"output y[i] = exp10(x[i])", "no function 'exp10'; write 10 ** x"},
       {"output y[i] = complex64(x[i])", "no function 'complex64'; write c64(x)"},
       {"output y[i] = x[i] ^ 2", "for a power, write **"},
       {"h[ids[i]] += 1", "there is no '+='"},
       {"output h[ids[i]] += 1", "as in output h[b < 256] = sum[i](x[i] == b)"},
       {"output y[0] = x[0]", "give some their own value with where"},
       {"output y[1 <= i < N] = x[i]", "give some their own value with where"},
       {"output h[i + 1] = x[i]", "only new indices can stand on the left"},
       {"input z: f32[Q]", "add 'size Q = ...' above"},
       {"input z: f32[2] strides(1, 2)", "takes 1 argument: a stride for each dimension"}});
}

TEST(Kir, MeaningErrors) {
  expect_errors(
      {{"output y[i] = x[i] + ids[i]", "index 'i' has extent 4 in 'x' [4], but 3 in 'ids' [3]"},
       {"output y[i < N] = x[i - 1]", "subscript 1 runs from -1 to 2, and the dimension's extent is 4"},
       {"output y = x[-1]", "subscript 1 is -1, and the dimension's extent is 4; to count from the end"},
       {"output y[i < 3] = x[i * i]", "can be out of range at i = 2"},
       {"output y[i < 8] = pad(x[i], ids[i - N])", "outside 'ids': subscript 1 can be out of range at i = 7"},
       {"output y[i < 4] = x[i / 2]", "is a float, not an integer; divide with //"},
       {"output y = max[k < 0](x[k])", "'max' of an empty range has no value"},
       {"output y[i] = u8(x[i]) + 300", "300 does not fit in u8"},
       {"output y[i] = x[i] > 0 & x[i] < 1", "put comparisons in brackets"},
       {"output y[i] = (x[i] > 0) - (x[i] > 1)", "write a ^ b"},
       {"output y[i] = ids[i] ** -1", "negative power"},
       {"output y[i < N / 2] = 0", "a size must be an integer"},
       {"output y[i < N - 5] = 0", "an extent cannot be negative, and this is -1"},
       {"output y[i, j]: strides(2, 1) = m[i, j]", "overlap"},
       {"output y[i]: strides(-1) = x[i]", "it needs offset(3) or more"},
       {"output y[i]: blocked(1, 8) = x[i]", "none is number 1"},
       {"output y[i]: blocked(0, 0) = x[i]", "at least 1"}});
}

TEST(Kir, Limits) {
  std::string indices;
  std::string inputs;
  std::string reads;
  for (int i = 0; i < 65; ++i) indices += fmt::format("k{} < 1, ", i);
  for (int i = 0; i < max_operands; ++i) {
    inputs += fmt::format("input a{}: f32[]\n", i);
    reads += fmt::format(" + big[{}]", i);
  }
  expect_errors({{"input z: f32[" + repeated("1, ", 33) + "]", "rank 33, and the limit is 32"},
                 {"output y = sum[" + indices + "](1)", "at most 64 indices"},
                 {inputs, "at most 4096 inputs, constants and outputs"},
                 {"input big: f32[5000]\noutput y = 0" + reads, "a kernel may have 4096 operands"},
                 {"output y = " + repeated("(", 257) + "1" + repeated(")", 257), "more than 256 deep"},
                 {std::string(std::size_t{16} << 20, ' '), "the limit is 16 MiB"},
                 {"size B = 2 ** 63\noutput y = 0", "overflows 64 bits"},
                 {"output y = 2 ** 64", "overflows 64 bits"},
                 {"output y[i < 2 ** 31, j < 2 ** 31] = 0.5", "overflows 64 bits"},
                 {"output y = sum[i < 2 ** 32, j < 2 ** 32](x[0])", "overflows 64 bits"}});
}

TEST(Kir, ChainsHaveAnyLength) {
  constexpr int length = 30000;
  expect_results({{"output y = x[0]" + repeated(" + x[0]", length), {10 * (length + 1)}},
                  {"output y = " + repeated("-", length) + "x[0]", {10}},
                  {"output y = x[0]" + repeated(" ** 1", length), {10}},
                  {"output y = 0" + repeated(" + sum[k](x[k])", 100), {10000}},
                  {"output y = " + repeated("abs(", 255) + "x[0]" + repeated(")", 255), {10}}});
}

TEST(Kir, FilesReadAsTheCleanOne) {
  EXPECT_EQ(run_graph(graph_of("\xEF\xBB\xBF# déjà vu\r\ninput\tmax: f32[2]\r\n\r\ninput unused: i8[]\r"
                               "output output[i] = (max[i] +  # größer\r\n\tmax[k](max[k]))"),
                      {{"max", {1, 2}}}),
            (Elements{3, 4}));
  EXPECT_EQ(run_graph(graph_of("# A lone carriage return ends a comment.\routput y = 7\r")), Elements{7});
}

TEST(Kir, ExamplesElaborate) {
  const std::map<std::string, std::size_t> stages = {
      {"adam", 3},      {"attention", 5}, {"blur", 2},     {"conv_relu_pool", 2}, {"dense", 1},
      {"distances", 1}, {"layernorm", 4}, {"min_plus", 1}, {"softmax", 4}};
  for (const auto& [name, count] : stages) {
    const Graph graph = graph_of(example_source(name));
    expect_well_formed(graph);
    EXPECT_EQ(graph.stages.size(), count) << name;
  }
  EXPECT_EQ(run_graph(KirProgram(example_source("min_plus")).elaborate({{"N", 2}}), {{"d", {0, 5, 1, 9}}}),
            (Elements{0, 5, 1, 6}));
}

TEST(Kir, RandomProgramsAreWellFormedAndDamagedOnesAreRefused) {
  for (u64 seed = first_test_seed(); seed < first_test_seed() + (300 * test_scale()); ++seed) {
    std::string source = random_program(seed);
    SCOPED_TRACE(fmt::format("seed {}\n{}", seed, source));
    expect_well_formed(graph_of(source));
    Random random(seed);
    source[random.between(0, std::ssize(source) - 1)] =
        random.pick(std::string_view("0129-+*/%<,:()[] \nijx"));
    try {
      expect_well_formed(graph_of(source));
    } catch (const Error& error) {
      EXPECT_TRUE(std::string_view(error.what()).starts_with("p.kir:")) << error.what();
    }
  }
}

}  // namespace
}  // namespace kirsch::core
