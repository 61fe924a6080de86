#include "interpret/evaluate.h"

#include <gtest/gtest.h>

#include <cmath>

#include "interpret/estimate.h"

namespace kirsch::core {
namespace {

double result_of(Op op, DType type, double a, double b = 0) {
  return to_double(evaluate(op, type, type, {bits_of(a, type), bits_of(b, type)}), type);
}

double converted(double value, DType from, DType to) {
  return to_double(evaluate(Op::Convert, to, from, {bits_of(value, from)}), to);
}

TEST(Evaluate, IntegersFollowNumPy) {
  EXPECT_EQ(result_of(Op::Add, DType::I8, 127, 1), -128);
  EXPECT_EQ(result_of(Op::FloorDivide, DType::I32, -7, 2), -4);
  EXPECT_EQ(result_of(Op::Modulo, DType::I32, -7, 2), 1);
  EXPECT_EQ(result_of(Op::Fmod, DType::I32, -7, 2), -1);
  EXPECT_EQ(result_of(Op::FloorDivide, DType::I64, -0x1p63, -1), -0x1p63);
  EXPECT_EQ(result_of(Op::FloorDivide, DType::U8, 7, 0), 0);
  EXPECT_EQ(result_of(Op::ShiftLeft, DType::I32, 1, 32), 0);
  EXPECT_EQ(result_of(Op::ShiftRight, DType::I16, -5, -1), -1);
  EXPECT_EQ(result_of(Op::Power, DType::I32, -3, 3), -27);
  EXPECT_EQ(result_of(Op::Maximum, DType::U64, 0x1p63, 1), 0x1p63);
  EXPECT_EQ(result_of(Op::Not, DType::Bool, 1), 0);
}

TEST(Evaluate, FloatsFollowNumPy) {
  EXPECT_TRUE(std::isnan(result_of(Op::Maximum, DType::F32, 1, NAN)));
  EXPECT_TRUE(std::isnan(result_of(Op::Minimum, DType::F32, NAN, 1)));
  EXPECT_TRUE(std::isnan(result_of(Op::Relu, DType::F32, NAN)));
  EXPECT_EQ(result_of(Op::FloorDivide, DType::F64, 1, 0.1), 9);
  EXPECT_EQ(result_of(Op::Modulo, DType::F32, -1, 3), 2);
  EXPECT_EQ(result_of(Op::Round, DType::F32, 2.5), 2);
  EXPECT_EQ(result_of(Op::Gelu, DType::F32, HUGE_VAL), HUGE_VAL);
  EXPECT_EQ(result_of(Op::Scale, DType::F32, 1.5, -149), 0x1p-148);
}

TEST(Evaluate, ConversionsSaturateFromFloatsAndWrapFromIntegers) {
  EXPECT_EQ(converted(300, DType::F32, DType::U8), 255);
  EXPECT_EQ(converted(-1.9, DType::F32, DType::I8), -1);
  EXPECT_EQ(converted(-1e30, DType::F64, DType::I64), -0x1p63);
  EXPECT_EQ(converted(NAN, DType::F32, DType::I32), 0);
  EXPECT_EQ(converted(NAN, DType::F32, DType::Bool), 1);
  EXPECT_EQ(converted(300, DType::I32, DType::U8), 44);
  EXPECT_EQ(converted(2049, DType::I32, DType::F16), 2048);
}

TEST(Estimate, SumsOfSmallIntegersAreExact) {
  Accumulator sum(Op::Add, DType::F32);
  for (int i = 0; i < 1000; ++i) sum.add({bits_of(3, DType::F32)});
  EXPECT_TRUE(admits(sum.result(), bits_of(3000, DType::F32), DType::F32));
  EXPECT_FALSE(admits(sum.result(), bits_of(3000, DType::F32) + 1, DType::F32));
}

TEST(Estimate, ASumAdmitsItsRoundingButNoMissingTerm) {
  Accumulator sum(Op::Add, DType::F32);
  float in_order = 0;
  for (int i = 0; i < 1000; ++i) {
    sum.add({bits_of(0.1, DType::F32)});
    in_order += 0.1F;
  }
  EXPECT_TRUE(admits(sum.result(), bits_of(in_order, DType::F32), DType::F32));
  EXPECT_FALSE(admits(sum.result(), bits_of(99.9, DType::F32), DType::F32));
  EXPECT_FALSE(admits(sum.result(), bits_of(NAN, DType::F32), DType::F32));
}

// Fused with an add, such a product keeps digits that a long double drops.
TEST(Estimate, AProductIsExactOnlyWithAllItsDigits) {
  const auto error_of_square = [](double value) {
    const Estimate factor{bits_of(value, DType::F64)};
    return estimate_node({Op::Multiply, DType::F64}, DType::F64, {factor, factor}).error;
  };
  EXPECT_EQ(error_of_square(1 + 0x1p-26), 0);
  EXPECT_GT(error_of_square(1 + 0x1p-52), 0);
}

TEST(Estimate, OnlyACloseComparisonMayGoEitherWay) {
  const FormulaNode less{Op::Less, DType::Bool, {0, 1, no_node, no_node}};
  const Estimate about_one{bits_of(1, DType::F32), 1e-3};
  EXPECT_TRUE(
      admits(estimate_node(less, DType::F32, {about_one, {bits_of(1.0005, DType::F32)}}), 0, DType::Bool));
  EXPECT_FALSE(
      admits(estimate_node(less, DType::F32, {about_one, {bits_of(1.5, DType::F32)}}), 0, DType::Bool));
}

}  // namespace
}  // namespace kirsch::core
