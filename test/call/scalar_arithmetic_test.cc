#include "call/scalar_arithmetic.h"

#include <gtest/gtest.h>

#include "front/expression.h"

namespace kirsch::core {
namespace {

TEST(ScalarArithmetic, LeavesNo64BitValueInAnF32Kernel) {
  Graph graph = ArrayExpression("(1 - s) * a + s * b").elaborate({{{}, DType::F64, true}, {{4}}, {{4}}});
  const Formula taken = take_scalar_arithmetic(graph, std::array{true, false, false});
  for (const FormulaNode& node : graph.stages.at(0).formula.nodes) EXPECT_EQ(node.type, DType::F32);
  EXPECT_EQ(graph.stages[0].inputs.size(), 4);
  // In f32, 1 - s would be 0.
  EXPECT_EQ(compute_scalars(taken, std::array{bits_of(1 - 0x1p-40, DType::F64)}),
            (ScalarBits{bits_of(0x1p-40, DType::F32), bits_of(1, DType::F32)}));
}

}  // namespace
}  // namespace kirsch::core
