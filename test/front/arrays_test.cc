#include <cmath>

#include "front/builders.h"
#include "front/einsum.h"
#include "front/expression.h"
#include "front/run_graph.h"
#include "interpret/elements.h"
#include "support/random.h"

namespace kirsch::core {
namespace {

// An einsum over the letters from 'a', and the result that one plain loop nest gives.
struct RandomEinsum {
  std::string subscripts;
  std::vector<EinsumOperand> operands;
  NamedElements inputs;
  Elements expected;
};

i64 flat_position(const std::string& letters, const Sizes& shape, const Sizes& point) {
  i64 flat = 0;
  for (std::size_t d = 0; d < letters.size(); ++d)
    flat = flat * shape[d] + (shape[d] == 1 ? 0 : point[letters[d] - 'a']);
  return flat;
}

RandomEinsum random_einsum(Random& random) {
  constexpr int letter_count = 6;
  Sizes drawn;
  for (int i = 0; i < letter_count; ++i) drawn.push_back(random.chance(0.02) ? 0 : random.between(1, 5));
  RandomEinsum einsum;
  Sizes sizes(letter_count, 1);
  std::vector<std::string> lists(random.between(1, 12));
  for (std::string& letters : lists) {
    const i64 broadcast = random.between(0, i64{3} * letter_count);
    Sizes shape;
    for (i64 rank = random.between(0, 3); rank > 0; --rank) {
      const i64 letter = random.between(0, letter_count - 1);
      letters += static_cast<char>('a' + letter);
      shape.push_back(letter == broadcast ? 1 : sizes[letter] = drawn[letter]);
    }
    Elements& elements = einsum.inputs[std::string(1, static_cast<char>('a' + einsum.operands.size()))];
    for (i64 i = 0; i <= element_count(shape); ++i) elements.push_back(random.pick({-2.0, -1.0, 1.0, 3.0}));
    einsum.subscripts += (einsum.operands.empty() ? "" : ",") + letters;
    einsum.operands.push_back({shape, DType::I64});
  }
  std::string output;
  for (const char letter : std::string("dafbec")) {
    if (einsum.subscripts.find(letter) != std::string::npos && random.chance(0.4)) output += letter;
  }
  Sizes shape;
  for (const char letter : output) shape.push_back(sizes[letter - 'a']);
  einsum.subscripts += "->" + output;
  einsum.expected.resize(element_count(shape));
  for_each_position(sizes, [&](const Sizes& point) {
    double product = 1;
    std::size_t o = 0;
    for (const auto& input : einsum.inputs) {
      product *= input.second[flat_position(lists[o], fixed_sizes(einsum.operands[o].shape), point)];
      ++o;
    }
    einsum.expected[flat_position(output, shape, point)] += product;
  });
  return einsum;
}

TEST(Einsum, MatchesOneLoopNest) {
  for (u64 seed = first_test_seed(); seed < first_test_seed() + (200 * test_scale()); ++seed) {
    Random random(seed);
    const RandomEinsum einsum = random_einsum(random);
    SCOPED_TRACE(fmt::format("seed {}: {}", seed, einsum.subscripts));
    EXPECT_EQ(run_graph(einsum_graph(einsum.subscripts, einsum.operands), einsum.inputs), einsum.expected);
  }
}

TEST(Einsum, ImplicitOutputsAndEllipses) {
  const auto shape_of = [](std::string_view subscripts, const std::vector<EinsumOperand>& operands) {
    return einsum_graph(subscripts, operands).tensors.back().shape;
  };
  EXPECT_EQ(shape_of("ba", {{{2, 3}}}), (Sizes{3, 2}));
  EXPECT_EQ(shape_of("aB, c", {{{2, 3}}, {{4}}}), (Sizes{3, 2, 4}));
  EXPECT_EQ(shape_of("ii", {{{2, 2}}}), Sizes{});
  EXPECT_EQ(shape_of("i...k,...kj", {{{2, 5, 1, 3}}, {{7, 3, 4}}}), (Sizes{5, 7, 2, 4}));
  EXPECT_EQ(shape_of("i...,->...i", {{{2, 5, 6}}, {{}}}), (Sizes{5, 6, 2}));
}

TEST(Einsum, Types) {
  const NamedElements inputs = {{"a", {200}}, {"b", {2}}};
  EXPECT_EQ(run_graph(einsum_graph("i,i", {{{2}, DType::U8}, {{2}, DType::U8}}), inputs), Elements{32});
  EXPECT_EQ(run_graph(einsum_graph("i,i", {{{2}, DType::U8}, {{2}, DType::I8}}), inputs), Elements{800});
  EXPECT_EQ(run_graph(einsum_graph("i,i", {{{2}, DType::U8}, {{2}, DType::U8}}, DType::F16), inputs),
            Elements{800});
  EXPECT_EQ(run_graph(einsum_graph("ij->i", {{{2, 2}, DType::Bool}}), {{"a", {1, 1, 0, 0}}}),
            (Elements{1, 0}));
}

TEST(Einsum, ContractsInTheCheapestOrder) {
  const auto work_of = [](const Graph& graph) {
    i64 work = 0;
    for (const Stage& stage : graph.stages) work += typical_count(extents_of(stage.indices));
    return work;
  };
  const EinsumOperand square{{100, 100}};
  EXPECT_EQ(work_of(einsum_graph("ab,bc,c", {square, square, {{100}}})), 2 * 100 * 100);
  EXPECT_EQ(work_of(einsum_graph("ab,bc->a", {square, square})), 2 * 100 * 100);
  std::vector<EinsumOperand> chain(12, square);
  chain.push_back({{100}});
  EXPECT_LE(work_of(einsum_graph("ab,bc,cd,de,ef,fg,gh,hi,ij,jk,kl,lm,m", chain)), 12 * 100 * 100 * 100 / 2);
}

TEST(Einsum, Errors) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"ij", "the subscripts are for 1 operand, but there are 2"},
      {"i,jk", "operand 0 has shape [2, 3], but 1 subscript"},
      {"ij,ik", "'i' has extent 2 in operand 0 [2, 3], but 3 in operand 1 [3, 4]"},
      {"ii,jk", "'i' has extent 2"},
      {"ij,jk->iz", "the output's 'z' is in no operand"},
      {"ij,jk->ii", "the output has 'i' more than once"},
      {"...j,jk->k", "the output needs a '...' too"},
      {"......,jk", "only one '...'"},
      {"ij,jk->i,k", "only one output"},
      {"i1,jk", "<subscripts>:1:2: expected a letter"}};
  for (const auto& entry : cases) {
    EXPECT_TRUE(is_refused([&] { einsum_graph(entry.first, {{{2, 3}}, {{3, 4}}}); }, entry.second));
  }
  EXPECT_TRUE(is_refused([] { einsum_graph("ii", {{{1, 3}}}); }, "those extents must be equal"));
}

Graph expression_graph(const std::string& text, const std::vector<ExpressionVariable>& values) {
  return ArrayExpression(text).elaborate(values);
}

TEST(ArrayExpression, BroadcastsAndReduces) {
  const auto result = [](const std::string& text) {
    return run_graph(expression_graph(text, {{{2, 1}}, {{3}}}), {{"a", {10, 20}}, {"b", {1, 2, 3}}});
  };
  EXPECT_EQ(result(" a +\n b"), (Elements{11, 12, 13, 21, 22, 23}));
  EXPECT_EQ(result("sum(a + b)"), Elements{102});
  EXPECT_EQ(result("sum(a + b, axis=0)"), (Elements{32, 34, 36}));
  EXPECT_EQ(result("max(a + b, -1)"), (Elements{13, 23}));
  EXPECT_EQ(result("(min(a + b, axis=None))"), Elements{11});
  EXPECT_EQ(result("signbit(a - 7 * b)"), (Elements{0, 1, 1, 0, 0, 1}));
  EXPECT_EQ(expression_graph("a + b", {{{}}, {{0, 2, 2}}}).tensors.back().shape, (Sizes{0, 2, 2}));
  EXPECT_EQ(ArrayExpression("β * sin(a) + β + inf").variables(), (std::vector<std::string>{"β", "a"}));
}

TEST(ArrayExpression, NextAfter) {
  const Elements from = {1, 1, -1, 0, 2, HUGE_VAL};
  const Elements to = {2, 0, 0, -1, 2, 0};
  Elements expected(from.size());
  std::ranges::transform(from, to, expected.begin(), [](double a, double b) { return std::nextafter(a, b); });
  EXPECT_EQ(run_graph(expression_graph("nextafter(a, b)", {{{6}, DType::F64}, {{6}, DType::F64}}),
                      {{"a", from}, {"b", to}}),
            expected);
}

TEST(ArrayExpression, PythonScalarsAreWeak) {
  const ExpressionVariable real{{}, DType::F64, true};
  const auto types = [](const Graph& graph) {
    return std::pair(graph.tensors[0].type, graph.tensors.back().type);
  };
  EXPECT_EQ(types(expression_graph("s * a + s", {real, {{4}}})), std::pair(DType::F32, DType::F32));
  EXPECT_EQ(types(expression_graph("(1 - s) * a", {real, {{4}}})), std::pair(DType::F64, DType::F32));
  EXPECT_EQ(types(expression_graph("sqrt(s) * a", {real, {{4}}})), std::pair(DType::F64, DType::F64));
  EXPECT_EQ(types(expression_graph("s * a", {real, {{4}, DType::I8}})), std::pair(DType::F64, DType::F64));
  const std::vector<ExpressionVariable> integers = {{{}, DType::I64, true}, {{2}, DType::U8}};
  EXPECT_EQ(types(expression_graph("sum(s + a)", integers)), std::pair(DType::U8, DType::U64));
  EXPECT_EQ(run_graph(expression_graph("s > a", integers), {{"s", {256}}, {"a", {0, 255}}}),
            (Elements{1, 1}));
}

TEST(ArrayExpression, IntegerPowersWithoutAValueFail) {
  const Graph graph = expression_graph("2 ** n * a", {{{}, DType::I64, true}, {{1}}});
  const auto run_with = [&](double n) { return run_graph(graph, {{"n", {n}}, {"a", {1}}}); };
  EXPECT_EQ(run_with(62), Elements{0x1p62});
  EXPECT_TRUE(is_refused([&] { run_with(-1); }, "negative power"));
  EXPECT_TRUE(is_refused([&] { run_with(63); }, "overflows 64 bits"));
}

TEST(ArrayExpression, Errors) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"a + b", "'a' [2, 3] and 'b' [2] cannot be broadcast together"},
      {"a b", "<expression>:1:3: expected an operator, but found 'b'"},
      {"sum(a) + b", "a reduction must be the outermost operation"},
      {"a + sum(b)", "a reduction must be the outermost operation"},
      {"max(a, b)", "write maximum(a, b)"},
      {"a * 1jj + b", "'1jj' is not a number"},
      {"a.T + b", "expected 'real' or 'imag'"}};
  for (const auto& entry : cases) {
    EXPECT_TRUE(is_refused([&] { expression_graph(entry.first, {{{2, 3}}, {{2}}}); }, entry.second));
  }
  EXPECT_TRUE(
      is_refused([] { expression_graph("sum(a, 1)", {{{2}}}); }, "axis 1 is out of range for shape [2]"));
}

TEST(Builders, ComputeWhatTheyName) {
  EXPECT_EQ(run_graph(matmul_graph({1, 2, 2}), {{"left", {1, 2}}, {"right", {3, 4, 5, 6}}}),
            (Elements{13, 16}));
  EXPECT_EQ(run_graph(matmul_graph({1, 2, 1}, DType::U8), {{"left", {255}}, {"right", {255}}}),
            Elements{130050});
  EXPECT_EQ(run_graph(conv_graph({2, 3, 2, 2, 2}),
                      {{"image", {1, 2, 3, 4, 5, 6}}, {"filters", {1, 0, 1, 0, 1, 0, 1, 1}}}),
            (Elements{12, 5, 16, 6}));
  EXPECT_EQ(run_graph(convnet_graph(), {{"image", {1}}, {"filters", {1}}, {"filters2", {2}}}),
            Elements(64, 9 * 4 * 9 * 2));
}

TEST(Builders, Errors) {
  const TensorInfo a = dense_tensor("a", DType::F32, {2, 3});
  EXPECT_TRUE(is_refused([&] { matmul_graph(a, dense_tensor("", DType::F32, {4, 5})); },
                         "Matmul: 'a' [2, 3] has 3 columns, but 'right' [4, 5] has 4 rows"));
  EXPECT_TRUE(is_refused([&] { matmul_graph(a, a); }, "two tensors are named 'a'"));
  EXPECT_TRUE(is_refused([] { matmul_graph({1, -2, 3}); }, "no extent may be negative"));
  EXPECT_TRUE(is_refused([] { conv_graph({2, 2, 3, 3, 1}); }, "fit in 'image' [2, 2]"));
  EXPECT_TRUE(is_refused([&] { compose_graphs({reduce_sum_graph(a), reduce_sum_graph(a)}); },
                         "stage 1 gives f32[2], but the first operand of stage 2, 'a', is f32[2, 3]"));
}

}  // namespace
}  // namespace kirsch::core
