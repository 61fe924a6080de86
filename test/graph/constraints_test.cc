#include "graph/constraints.h"

#include <gtest/gtest.h>

#include "front/kir.h"
#include "interpret/elements.h"
#include "interpret/interpret.h"
#include "support/grammar.h"

namespace kirsch::core {
namespace {

bool holds_at(const Access& margin, const Sizes& point, const Sizes& symbols = {}) {
  i64 value = evaluate(margin.offset, symbols);
  for (const Term& term : margin.terms) value += term.coefficient * point[term.index];
  return value >= 0;
}

Access random_margin(Random& random, int indices, Size scale) {
  Access margin{.offset = scale * random.between(-1, 1) + random.between(-6, 6)};
  for (int index = 0; index < indices; ++index) {
    if (random.chance(0.6)) margin.terms.push_back({index, random.pick({1, 1, -1, -1, 2, -2, 3})});
  }
  return margin;
}

// What the points show, at all the values of a size that are tried.
struct Census {
  bool holds_somewhere = false;
  bool fails_somewhere = false;
};

Census census_of(const Shape& extents, const std::vector<Access>& margins, const Access& claim) {
  Census census;
  for (i64 value = 0; value < 9; ++value) {
    Sizes sizes;
    for (const Size extent : extents) sizes.push_back(evaluate(extent, Sizes{value}));
    for_each_position(sizes, [&](const Sizes& point) {
      if (std::ranges::all_of(margins,
                              [&](const Access& margin) { return holds_at(margin, point, {value}); }))
        (holds_at(claim, point, {value}) ? census.holds_somewhere : census.fails_somewhere) = true;
    });
  }
  return census;
}

TEST(Constraints, ProveOnlyWhatHoldsAndMostOfThat) {
  i64 truths = 0;
  i64 proofs = 0;
  for (u64 seed = first_test_seed(); seed < first_test_seed() + (1500 * test_scale()); ++seed) {
    Random random(seed);
    const bool is_fixed = random.chance(0.5);
    const Size scale = is_fixed ? Size(5) : Size::of(Symbol{.typical = 5, .name = "N"});
    const int indices = static_cast<int>(random.between(1, 3));
    Shape extents;
    for (int index = 0; index < indices; ++index)
      extents.push_back(random.chance(0.5) ? scale + random.between(0, 1) : Size(random.between(1, 6)));
    Constraints constraints(extents);
    for (i64 left = random.between(0, 4); left > 0; --left)
      constraints.add(random_margin(random, indices, scale));
    const Access claim = random_margin(random, indices, scale);
    const Census census = census_of(extents, constraints.margins(), claim);

    ASSERT_FALSE(constraints.is_empty() && (census.holds_somewhere || census.fails_somewhere)) << seed;
    ASSERT_FALSE(constraints.implies(claim) && census.fails_somewhere) << seed;
    const std::optional<bool> decision = constraints.decide(claim);
    ASSERT_FALSE(decision == true && census.fails_somewhere) << seed;
    ASSERT_FALSE(decision == false && census.holds_somewhere) << seed;
    if (!is_fixed || census.fails_somewhere || !census.holds_somewhere) continue;
    ++truths;
    proofs += static_cast<int>(decision == true);
  }
  EXPECT_GT(truths, 100);
  EXPECT_GE(100 * proofs, 95 * truths);
}

TEST(Constraints, FollowChainsOfIndicesAndSizes) {
  const Size n = Size::of(Symbol{.typical = 5, .name = "N"});
  const Access i = Access::of_index(0);
  const Access j = Access::of_index(1);
  const Access k = Access::of_index(2);
  Constraints constraints({n, n, n});
  constraints.add(opposite(margin_between(j, i)));  // i < j
  constraints.add(opposite(margin_between(k, j)));  // j < k
  EXPECT_EQ(constraints.decide(margin_between(i, {.offset = n - 3})), true);
  EXPECT_EQ(constraints.decide(margin_between(i, {.offset = n - 4})), std::nullopt);
  EXPECT_EQ(constraints.decide(margin_between(k, {.offset = 1})), false);
  EXPECT_FALSE(constraints.is_empty());
  constraints.add(margin_between(k, i));
  EXPECT_TRUE(constraints.is_empty());
}

TEST(Constraints, GiveNoProofThatOverflows) {
  constexpr i64 huge = i64{1} << 62;
  Constraints constraints({huge, huge});
  constraints.add({{{0, huge - 1}, {1, -3}}, 0});
  EXPECT_FALSE(constraints.implies({{{0, -5}, {1, huge - 1}}, 0}));
}

TEST(Constraints, AssumeOnlyWhatAConditionSays) {
  const Grammar::Rules rules = {
      {"sum", "{i;j;i + j;i - j;2 * i - 3;6 - j;0;3;6}"},
      {"side", "{$sum;$sum;$sum;abs($sum);minimum($sum, $sum);maximum($sum, $sum);i % 3;u8($sum);i64($sum)}"},
      {"test", "($side {<;<=;>;>=;==;!=} {$side;i;j})"},
      {"condition", "{$test;~$test;$test & $test;$test | $test;~($test & ($test | $test));$test ^ $test}"}};
  std::size_t margins = 0;
  for (u64 seed = first_test_seed(); seed < first_test_seed() + (400 * test_scale()); ++seed) {
    Random random(seed);
    const std::string source = Grammar(random, rules).expand("output y[i < 7, j < 7] = $condition");
    const Graph graph = KirProgram(source).elaborate();
    const Stage& stage = graph.stages.at(0);
    const CounterReader counted = [&](const FormulaNode& node) {
      return node.op == Op::Read ? std::optional(stage.inputs[node.immediate].accesses[0]) : std::nullopt;
    };
    const std::vector<void*> addresses(graph.tensors.size());
    Interpreter interpreter(graph, addresses);
    for (const bool truth : {false, true}) {
      Constraints constraints({7, 7});
      assume(constraints, stage.formula.nodes, counted, stage.formula.results[0], truth);
      margins += constraints.margins().size();
      for_each_position({7, 7}, [&](const Sizes& point) {
        if ((interpreter.element(stage.outputs[0].tensor, point).bits != 0) != truth) return;
        for (const Access& margin : constraints.margins()) EXPECT_TRUE(holds_at(margin, point)) << source;
      });
    }
  }
  EXPECT_GT(margins, 200);
}

}  // namespace
}  // namespace kirsch::core
