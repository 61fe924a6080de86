#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "interpret/evaluate.h"
#include "math/function_cases.h"
#include "math/run_formula.h"
#include "target/host.h"

namespace kirsch::core {
namespace {

std::vector<Arguments> test_arguments(const FunctionCase& function, DType type, i64 random_count) {
  std::vector<Arguments> arguments = special_arguments(function, type);
  Random random(first_test_seed());
  for (i64 i = 0; i < random_count * test_scale(); ++i) {
    arguments.push_back(random_arguments(random, function, type));
  }
  return arguments;
}

template <class Check>
void for_each_function(Check check) {
  for (const FunctionCase& function : function_cases()) {
    for (const DType type : {DType::F32, DType::F64}) {
      SCOPED_TRACE(testing::Message() << name_of(type) << ", seed " << first_test_seed());
      check(function, type, expanded_formula(function, type));
    }
  }
}

TEST(MathFunctions, AreAccurateWhenInterpreted) {
  for_each_function([](const FunctionCase& function, DType type, const Formula& formula) {
    for (const Arguments arguments : test_arguments(function, type, 1000)) {
      const u64 result = evaluate_nodes(formula, arguments)[formula.results[0]];
      ASSERT_LE(error_in_ulp(function.op, type, arguments, result), error_bound_ulp)
          << describe_call(function, type, arguments);
    }
  });
}

TEST(MathFunctions, AreAccurateAndAlikeOnBothInstructionSets) {
  if (!can_run(Isa::Avx2)) GTEST_SKIP() << "this processor has no JIT";
  for_each_function([](const FunctionCase& function, DType type, const Formula& formula) {
    const std::vector<Arguments> cases = test_arguments(function, type, 8000);
    const std::vector<u64> results = CompiledFormula(formula, Isa::Avx2).run(cases);
    const std::vector<u64> wide =
        can_run(Isa::Avx512) ? CompiledFormula(formula, Isa::Avx512).run(cases) : results;
    const auto is_nan = [&](u64 bits) { return std::isnan(to_double(bits, type)); };
    for (std::size_t i = 0; i < cases.size(); ++i) {
      ASSERT_LE(error_in_ulp(function.op, type, cases[i], results[i]), error_bound_ulp)
          << describe_call(function, type, cases[i]);
      ASSERT_TRUE(wide[i] == results[i] || (is_nan(wide[i]) && is_nan(results[i])))
          << "AVX-512 differs from AVX2 at " << describe_call(function, type, cases[i]);
    }
  });
}

double call_expanded(Op op, DType type, double x, std::optional<double> y = std::nullopt) {
  const Formula formula = expanded_formula({op, y ? 2 : 1, 1}, type);
  const Arguments arguments = {bits_of(x, type), bits_of(y.value_or(0), type)};
  return to_double(evaluate_nodes(formula, arguments)[formula.results[0]], type);
}

TEST(MathFunctions, AreExactWhereEveryoneKnowsTheAnswer) {
  constexpr double pi = std::numbers::pi;
  struct Known {
    Op op;
    double x;
    double result;
  };
  const std::vector<Known> rows = {{Op::Exp, 0, 1},
                                   {Op::Exp, -HUGE_VAL, 0},
                                   {Op::Expm1, -100, -1},
                                   {Op::Cosh, 0, 1},
                                   {Op::Tanh, 100, 1},
                                   {Op::Tanh, -100, -1},
                                   {Op::Tanh, 1e4, 1},
                                   {Op::Tanh, -1e4, -1},
                                   {Op::Gelu, 10.5, 10.5},
                                   {Op::Gelu, 0, 0},
                                   {Op::Gelu, HUGE_VAL, HUGE_VAL},
                                   {Op::Sigmoid, 0, 0.5},
                                   {Op::Sigmoid, 100, 1},
                                   {Op::Erf, 10, 1},
                                   {Op::Erf, -HUGE_VAL, -1},
                                   {Op::Cos, 0, 1},
                                   {Op::Cos, pi, -1},
                                   {Op::Cos, 2 * pi, 1},
                                   {Op::Sin, pi / 2, 1},
                                   {Op::Arccos, -1, pi},
                                   {Op::Arcsin, 1, pi / 2},
                                   {Op::Arctan, 1, pi / 4},
                                   {Op::Arctan, HUGE_VAL, pi / 2},
                                   {Op::Log2, 0x1p-130, -130},
                                   {Op::Log2, 8, 3},
                                   {Op::Relu, -2, 0},
                                   {Op::Relu, 2, 2}};
  for (const DType type : {DType::F32, DType::F64}) {
    SCOPED_TRACE(name_of(type));
    for (const auto [op, x, result] : rows) {
      EXPECT_EQ(call_expanded(op, type, x), to_double(bits_of(result, type), type))
          << name_of(op) << " " << x;
    }
    for (int n = 1; n <= 10; ++n) EXPECT_EQ(call_expanded(Op::Log10, type, std::pow(10, n)), n);
    for (int base = 2; base <= 40; ++base) {
      for (int n = 1; std::pow(base, n) < 0x1p24; ++n) {
        EXPECT_EQ(call_expanded(Op::Power, type, base, n), std::pow(base, n));
      }
    }
    EXPECT_EQ(call_expanded(Op::Hypot, type, 3, 4), 5);
    EXPECT_TRUE(std::isnan(call_expanded(Op::Relu, type, NAN)));
    EXPECT_NEAR(call_expanded(Op::Gelu, type, -1e30), 0, type == DType::F32 ? 1e-8 : 1e-17);
    EXPECT_NEAR(call_expanded(Op::Log1p, type, call_expanded(Op::Exp, type, -75)), 2.68e-33, 0.01e-33);
  }
}

TEST(MathFunctions, OfIntegersMatchTheInterpreter) {
  Random random(first_test_seed());
  for (const DType type :
       {DType::I8, DType::I16, DType::I32, DType::I64, DType::U8, DType::U32, DType::U64}) {
    for (const FunctionCase function :
         {FunctionCase{Op::Power, 2, 1}, {Op::Fmod, 2, 1}, {Op::Sign, 1, 1}, {Op::Relu, 1, 1}}) {
      const Formula formula = expanded_formula(function, type);
      for (i64 i = 0; i < 300 * test_scale(); ++i) {
        const auto draw = [&] {
          return random_bits(random, type, random.pick({Data::SmallIntegers, Data::Extremes}));
        };
        const Arguments arguments = {draw(), draw()};
        ASSERT_EQ(evaluate_nodes(formula, arguments)[formula.results[0]],
                  evaluate(function.op, type, type, {arguments[0], arguments[1]}))
            << name_of(type) << " " << describe_call(function, type, arguments) << ", seed "
            << first_test_seed();
      }
    }
  }
}

TEST(MathFunctions, ExpandToPrimitivesOfTheirOwnWidth) {
  for_each_function([](const FunctionCase& function, DType type, const Formula& formula) {
    for (const FormulaNode& node : formula.nodes) {
      ASSERT_FALSE(is_function(node.op)) << name_of(function);
      ASSERT_TRUE(node.type == DType::Bool || bytes_of(node.type) == bytes_of(type)) << name_of(function);
    }
  });
}

// Whether a node makes the processor, or Op::Library, take a slow path.
bool is_slow(const FormulaNode& node, const std::vector<u64>& values) {
  if (node.op == Op::Library) return values[node.arguments[0]] != 0;
  if (!is_float(node.type) || (node.op != Op::Multiply && node.op != Op::MultiplyAdd &&
                               node.op != Op::Divide && node.op != Op::Sqrt && node.op != Op::Scale)) {
    return false;
  }
  std::array<long double, 3> arguments = {};
  for (int i = 0; i < 3 && node.arguments[i] != no_node; ++i) {
    arguments[i] = to_double(values[node.arguments[i]], node.type);
    if (is_subnormal(arguments[i], node.type)) return true;
  }
  const long double exact = evaluate_real(node.op, arguments[0], arguments[1], arguments[2]);
  const bool scales_to_zero =
      node.op == Op::Scale && exact != 0 && to_double(bits_of_real(exact, node.type), node.type) == 0;
  return scales_to_zero || is_subnormal(exact, node.type);
}

TEST(MathFunctions, TakeNoSlowPathForOrdinaryArguments) {
  for_each_function([](const FunctionCase& function, DType type, const Formula& formula) {
    for (const Arguments arguments : test_arguments(function, type, 500)) {
      if (may_be_slow(function.op, type, arguments)) continue;
      const std::vector<u64> values = evaluate_nodes(formula, arguments);
      for (const FormulaNode& node : formula.nodes) {
        ASSERT_FALSE(is_slow(node, values))
            << name_of(node.op) << " in " << describe_call(function, type, arguments);
        if (node.op != Op::Scale) continue;
        ASSERT_FALSE(std::abs(to_double(values[node.arguments[1]], type)) >
                     (type == DType::F32 ? 252 : 2044));
      }
    }
  });
}

}  // namespace
}  // namespace kirsch::core
