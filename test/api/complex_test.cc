#include <gtest/gtest.h>
#include <kirsch/kirsch.h>

#include <array>
#include <kirsch/kirsch.hpp>

namespace kirsch {
namespace {

using namespace std::complex_literals;

TEST(ComplexArguments, AreViewsOfStdComplex) {
  const std::array<std::complex<float>, 2> weights = {1.0if, 2.0f};
  const std::array<std::complex<double>, 4> spaced = {1.0 + 2.0i, 9.0, 3.0i, 9.0};
  std::array<std::complex<double>, 2> product = {};
  const Kernel kernel = compile(Program::kir("const w: c64[2]\ninput z: c128[2]\noutput y[i] = w[i] * z[i]"),
                                {}, {{"w", {View(weights.data(), {2})}}});
  EXPECT_EQ(kernel.outputs()[0], (Tensor{{2}, "y", DType::C128, {1}}));
  Kernel::load(kernel.save())({View(spaced.data(), {2}, {32}), View(product.data(), {2})});
  EXPECT_EQ(product, (std::array{-2.0 + 1.0i, 6.0i}));
}

TEST(ComplexArguments, ArePairsInC) {
  static_assert(KIRSCH_F64 == 12 && KIRSCH_C64 == 13 && KIRSCH_C128 == 14);
  std::array<float, 4> z = {1, 2, 3, -1};
  std::array<float, 2> sum = {};
  const std::int64_t extent = 2;
  const kirsch_view operand{z.data(), KIRSCH_C64, 1, &extent, nullptr};
  const std::array<kirsch_view, 3> arguments = {
      operand, operand, {sum.data(), KIRSCH_C64, 0, nullptr, nullptr}};
  kirsch_kernel* kernel = nullptr;
  ASSERT_EQ(kirsch_compile_einsum("i,i", arguments.data(), 2, nullptr, &kernel), KIRSCH_OK)
      << kirsch_last_error();
  kirsch_view declared{};
  ASSERT_EQ(kirsch_kernel_argument(kernel, 0, nullptr, &declared), KIRSCH_OK);
  EXPECT_EQ(std::tuple(declared.type, declared.rank, declared.byte_strides[0]),
            std::tuple(KIRSCH_C64, 1U, 8));
  EXPECT_EQ(kirsch_kernel_call(kernel, arguments.data(), 3, nullptr), KIRSCH_OK);
  EXPECT_EQ(sum, (std::array<float, 2>{5, -2}));
  kirsch_kernel_destroy(kernel);
}

}  // namespace
}  // namespace kirsch
