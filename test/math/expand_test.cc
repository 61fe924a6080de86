#include "math/expand.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "math/function_cases.h"
#include "math/run_formula.h"

namespace kirsch::core {
namespace {

class Expand : public testing::Test {
 protected:
  NodeId apply(Op op, NodeId a, NodeId b = no_node) { return nodes.apply(op, DType::F32, a, b); }
  NodeId constant(double value) { return nodes.constant(value, DType::F32); }
  Formula expand(std::vector<NodeId> results, std::optional<Reduction> reduction = std::nullopt) {
    return expand_functions({nodes.nodes(), reduction, std::move(results)});
  }

  // The operations in order, leaves left out.
  static std::string operations_of(const Formula& formula) {
    std::string text;
    for (const FormulaNode& node : formula.nodes) {
      if (node.op > Op::Reduced) text += (text.empty() ? "" : " ") + std::string(name_of(node.op));
    }
    return text;
  }
  std::string operations_for(NodeId result) { return operations_of(expand({result})); }

  NodeBuilder nodes;
  NodeId x = nodes.read(0, DType::F32);
  NodeId y = nodes.read(1, DType::F32);
};

TEST_F(Expand, FoldsConstantsThroughFunctionsAndSubnormals) {
  const Formula formula =
      expand({apply(Op::Multiply, constant(0.1875), apply(Op::Power, constant(2), constant(-124)))});
  ASSERT_EQ(formula.nodes.size(), 1U);
  EXPECT_EQ(to_double(formula.nodes[0].immediate, DType::F32), 0.1875 * 0x1p-124);
}

TEST_F(Expand, ComputesCommutedSubexpressionsOnce) {
  EXPECT_EQ(operations_for(apply(Op::Divide, apply(Op::Add, x, y), apply(Op::Add, y, x))), "add divide");
}

TEST_F(Expand, TurnsSmallPowersIntoMultiplies) {
  EXPECT_EQ(operations_for(apply(Op::Power, x, constant(1))), "");
  EXPECT_EQ(operations_for(apply(Op::Power, x, constant(2))), "multiply");
  EXPECT_EQ(operations_for(apply(Op::Power, x, constant(4))), "multiply multiply");
  EXPECT_EQ(operations_for(apply(Op::Power, x, constant(0.5))), "sqrt");
  EXPECT_EQ(operations_for(apply(Op::Power, x, constant(-1))), "divide");
}

TEST_F(Expand, DividesByOddConstantsExactlyWithNoDivide) {
  Random random(first_test_seed());
  for (const DType type : {DType::F32, DType::F64}) {
    for (const double divisor : {3, 9, 49, 255, 4095}) {
      const Formula formula =
          expand({nodes.apply(Op::Divide, type, nodes.read(0, type), nodes.constant(divisor, type))});
      EXPECT_EQ(operations_of(formula).find("divide"), std::string::npos);
      for (int trial = 0; trial < 2000; ++trial) {
        const u64 any_bits = random.bits() >> (64 - (8 * bytes_of(type))) >> (trial % 4 == 0 ? 10 : 0);
        const std::array<u64, 1> input = {trial % 2 == 0 ? any_bits
                                                         : random_bits(random, type, Data::Extremes)};
        const double exact = to_double(input[0], type) / divisor;
        const u64 actual = evaluate_nodes(formula, input)[formula.results[0]];
        ASSERT_TRUE(std::isnan(exact) ? std::isnan(to_double(actual, type)) : actual == bits_of(exact, type))
            << to_double(input[0], type) << " / " << divisor;
      }
    }
  }
}

TEST_F(Expand, KeepsConstantPowersWithinTheErrorBound) {
  const FunctionCase power = {Op::Power, 1, 2};
  Random random(first_test_seed());
  for (int exponent = -34; exponent <= 34; ++exponent) {
    const Formula formula = expand({apply(Op::Power, x, constant(exponent))});
    std::vector<Arguments> cases = special_arguments(power, DType::F32);
    for (i64 i = 0; i < 100 * test_scale(); ++i) cases.push_back(random_arguments(random, power, DType::F32));
    for (Arguments arguments : cases) {
      arguments[1] = bits_of(exponent, DType::F32);
      const u64 result = evaluate_nodes(formula, arguments)[formula.results[0]];
      ASSERT_LE(error_in_ulp(Op::Power, DType::F32, arguments, result), error_bound_ulp)
          << describe_call({Op::Power, 2, 2}, DType::F32, arguments) << ", seed " << first_test_seed();
    }
  }
}

TEST_F(Expand, DividesByMultiplyingOnlyWhereThatIsExact) {
  EXPECT_EQ(operations_for(apply(Op::Divide, x, constant(-8))), "multiply");
  EXPECT_EQ(operations_for(apply(Op::Divide, x, constant(10))), "divide");
  EXPECT_EQ(operations_for(apply(Op::Divide, x, constant(0x1p-140))), "divide");
}

TEST_F(Expand, ComparesASquareRootWithAConstantWithoutTakingIt) {
  const NodeId root = apply(Op::Sqrt, x);
  EXPECT_EQ(operations_for(nodes.apply(Op::Less, DType::Bool, constant(1), root)), "less_equal");
  for (const double bound : {1.0, 0.3, 7.0, 1e-22, 1e30, 0.0, -1.0, HUGE_VAL, std::nan("")}) {
    std::vector<NodeId> comparisons;
    for (const Op op : {Op::Less, Op::LessEqual}) {
      comparisons.push_back(nodes.apply(op, DType::Bool, root, constant(bound)));
      comparisons.push_back(nodes.apply(op, DType::Bool, constant(bound), root));
    }
    const Formula expanded = expand(comparisons);
    std::vector<Arguments> cases = special_arguments({Op::Sqrt, 1, 1}, DType::F32);
    for (int step = -4; step <= 4; ++step) {
      cases.push_back({static_cast<std::uint32_t>(bits_of(bound * bound, DType::F32) + step), 0});
    }
    for (const Arguments inputs : cases) {
      const std::vector<u64> expected = evaluate_nodes({nodes.nodes(), std::nullopt, {}}, inputs);
      const std::vector<u64> actual = evaluate_nodes(expanded, inputs);
      for (std::size_t i = 0; i < comparisons.size(); ++i) {
        ASSERT_EQ(actual[expanded.results[i]], expected[comparisons[i]])
            << bound << " against bits " << inputs[0];
      }
    }
  }
}

TEST_F(Expand, FusesAProductWithItsOnlyUse) {
  const NodeId product = apply(Op::Multiply, x, y);
  EXPECT_EQ(operations_for(apply(Op::Subtract, product, constant(2))), "multiply_add");
  EXPECT_EQ(operations_for(apply(Op::Subtract, y, apply(Op::Multiply, constant(3), x))), "multiply_add");
  EXPECT_EQ(operations_for(apply(Op::Subtract, product, apply(Op::Multiply, y, x))), "multiply subtract");
  EXPECT_EQ(operations_of(expand({product, apply(Op::Add, product, x)})), "multiply add");
}

TEST_F(Expand, LeavesAReductionsTermAProduct) {
  const NodeId total = nodes.add({.op = Op::Reduced});
  const Reduction sum = {Op::Add, apply(Op::Multiply, x, y)};
  const Formula formula = expand({apply(Op::Add, total, constant(1))}, sum);
  EXPECT_EQ(formula.nodes[formula.reduction->term].op, Op::Multiply);
  EXPECT_EQ(operations_of(formula), "multiply add");
}

TEST_F(Expand, KeepsACheckWhoseValueIsNotNeeded) {
  const NodeId checked = apply(Op::Require, x, nodes.apply(Op::Less, DType::Bool, x, y));
  const NodeId never = nodes.constant_bits(0, DType::Bool);
  EXPECT_EQ(operations_for(nodes.apply(Op::Select, DType::F32, never, checked, y)), "less require select");
  EXPECT_EQ(operations_for(apply(Op::Power, checked, constant(0))), "less require equal select");
}

TEST_F(Expand, SharesTheReductionOfSinAndCos) {
  const NodeId sine = apply(Op::Sin, x);
  const auto count_fused = [](const Formula& formula) {
    return std::ranges::count(formula.nodes, Op::MultiplyAdd, &FormulaNode::op);
  };
  EXPECT_LE(count_fused(expand({sine, apply(Op::Cos, x)})) + 5,
            count_fused(expand({sine, apply(Op::Cos, y)})));
}

TEST_F(Expand, ShortensALogarithmOnlyIfItsArgumentCannotBeSmall) {
  const NodeId one = constant(1);
  const std::vector<std::pair<NodeId, bool>> arguments = {
      {apply(Op::Add, apply(Op::Exp, x), one), true},
      {apply(Op::Add, apply(Op::Abs, x), constant(1e-8)), true},
      {apply(Op::Maximum, x, constant(1e-8)), true},
      {apply(Op::Add, apply(Op::Abs, x), constant(1e-40)), false},
      {apply(Op::Greater, apply(Op::Add, apply(Op::Sqrt, x), one), x), false},
      {apply(Op::Exp, x), false},
      {apply(Op::Add, x, one), false}};
  const auto lifts_subnormals = [](const FormulaNode& node) {
    return node.op == Op::Constant && node.immediate == bits_of(0x1p23, DType::F32);
  };
  for (const auto& [argument, is_shortened] : arguments) {
    const Formula formula = expand({argument, apply(Op::Log, argument)});
    EXPECT_EQ(std::ranges::none_of(formula.nodes, lifts_subnormals), is_shortened);
    for (const Arguments inputs : special_arguments({Op::Log, 1, 1}, DType::F32)) {
      const std::vector<u64> values = evaluate_nodes(formula, inputs);
      ASSERT_LE(
          error_in_ulp(Op::Log, DType::F32, {values[formula.results[0]], 0}, values[formula.results[1]]),
          error_bound_ulp);
    }
  }
}

TEST_F(Expand, DropsAComparisonOnlyIfABoundSettlesIt) {
  const auto is_tiny = [&](double softening) {
    const NodeId square = apply(Op::Add, apply(Op::Multiply, x, x), constant(softening));
    return operations_for(nodes.apply(
        Op::Less, DType::Bool, apply(Op::Abs, apply(Op::Power, square, constant(1.5))), constant(0x1p-126)));
  };
  EXPECT_EQ(is_tiny(0.01), "");
  // The cube of this one's root underflows.
  for (const double softening : {1e-30, 0.0, -1.0}) EXPECT_NE(is_tiny(softening), "") << softening;
}

// Every product is a result too, so none is fused and the bits must be the same.
TEST_F(Expand, ChangesNoValueOfARandomFormula) {
  for (u64 seed = first_test_seed(); seed < first_test_seed() + (300 * test_scale()); ++seed) {
    Random random(seed);
    nodes = {};
    std::vector<NodeId> values = {nodes.read(0, DType::F32), nodes.read(1, DType::F32)};
    for (const double value : {0.0, -0.0, 1.0, -1.0, 0.25, 1e-30, HUGE_VAL, std::nan("")})
      values.push_back(constant(value));
    for (int i = 0; i < 30; ++i) {
      const NodeId a = random.pick(values);
      const NodeId b = random.pick(values);
      if (random.chance(0.3)) {
        values.push_back(apply(random.pick({Op::Negate, Op::Negate, Op::Abs, Op::Sqrt}), a));
      } else if (random.chance(0.2)) {
        NodeId condition =
            nodes.apply(random.pick({Op::Less, Op::Equal}), DType::Bool, random.pick(values), b);
        if (random.chance(0.5)) condition = nodes.apply(Op::Not, DType::Bool, condition);
        const NodeId other = nodes.apply(Op::Less, DType::Bool, a, random.pick(values));
        if (random.chance(0.5))
          condition = nodes.apply(random.pick({Op::And, Op::Or}), DType::Bool, condition, other);
        values.push_back(nodes.apply(Op::Select, DType::F32, condition, a, b));
      } else if (random.chance(0.2)) {
        // Which of two zeros results is not defined.
        values.push_back(apply(Op::Add, apply(random.pick({Op::Minimum, Op::Maximum}), a, b), constant(0)));
      } else {
        values.push_back(apply(random.pick({Op::Add, Op::Subtract, Op::Multiply, Op::Divide}), a, b));
      }
    }
    const Formula original = {nodes.nodes(), std::nullopt, values};
    const Formula expanded = expand_functions(original);
    for (int trial = 0; trial < 10; ++trial) {
      const Arguments inputs = {random_bits(random, DType::F32, Data::Extremes),
                                random_bits(random, DType::F32, Data::Extremes)};
      const std::vector<u64> expected = evaluate_nodes(original, inputs);
      const std::vector<u64> actual = evaluate_nodes(expanded, inputs);
      for (std::size_t i = 0; i < values.size(); ++i) {
        const u64 want = expected[values[i]];
        const u64 got = actual[expanded.results[i]];
        ASSERT_TRUE(want == got ||
                    (std::isnan(to_double(want, DType::F32)) && std::isnan(to_double(got, DType::F32))))
            << "seed " << seed << ", result " << i;
      }
    }
  }
}

}  // namespace
}  // namespace kirsch::core
