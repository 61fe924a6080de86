// Each BochsFault, reduced to an instruction. A real processor must give what Intel's manual says, and Bochs
// must still give its wrong answer: if it no longer does, the cases left out for that fault can come back.
#include "support/bochs.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <numeric>

#include "target/host.h"

namespace kirsch::core {
namespace {

TEST(BochsListing, OnlyTheFaultyFormsAreLeftOut) {
  using enum BochsFault;
  const std::vector<std::pair<const char*, std::optional<BochsFault>>> cases = {
      {"vpinsrb xmm17, xmm1, byte ptr [rax-128], 0", InsertByteDisplacement},
      {"vpinsrb xmm1, xmm16, byte ptr [rax+rcx*1+127], 0", InsertByteDisplacement},
      {"vpinsrb xmm17, xmm17, byte ptr [rax+128], 0", {}},
      {"vpinsrb xmm17, xmm17, byte ptr [rax+r8*1], 0", {}},
      {"vpinsrb xmm15, xmm15, byte ptr [rax+1], 0 ; gamma16", {}},
      {"vpextrw word ptr [rax+254], xmm31, 0", ExtractWordDisplacement},
      {"vpextrw word ptr [rax+3], xmm31, 0", {}},
      {"vpextrw word ptr [rax+256], xmm31, 0", {}},
      {"vgatherdps zmm1 {k1}, [rax+zmm16*1]", HighVectorIndex},
      {"vscatterdpd [rax+ymm20*1+8] {k1}, zmm1", HighVectorIndex},
      {"vgatherdps zmm16 {k1}, [rax+zmm15*1]", {}},
      {"vpsrlq zmm1, zmm2, 64", ShiftRightBy64},
      {"vpsrlq zmm1, zmm2, 63", {}}};
  for (const auto& [text, fault] : cases)
    EXPECT_EQ(bochs_fault_of(std::string("    ") + text), fault) << text;
}

#if defined(__x86_64__)

// The compiler is not told of AVX-512, so it keeps nothing in the mask registers or in xmm16 to xmm31.
class Bochs : public testing::Test {
 protected:
  void SetUp() override {
    if (can_run(Isa::Avx512)) return;
    // Every other test would skip or interpret its code, and pass.
    ASSERT_FALSE(is_in_bochs()) << "the guest has no AVX-512";
    GTEST_SKIP() << "needs AVX-512";
  }
};

// Without it, the tests of those instructions would skip, and pass.
TEST_F(Bochs, HasVnni) {
  if (!is_in_bochs()) GTEST_SKIP() << "is about the guest";
  EXPECT_TRUE(can_run(Dot::Vpdpbusd, Isa::Avx512));
}

TEST_F(Bochs, InsertByteDisplacement) {
  std::array<std::uint8_t, 16> bytes{};
  std::iota(bytes.begin(), bytes.end(), 0);
  int offset = 0;
  asm("vpinsrb $0, 5(%1), %%xmm17, %%xmm17; vpextrb $0, %%xmm17, %0"
      : "=r"(offset)
      : "r"(bytes.data()), "m"(bytes));
  EXPECT_EQ(offset, is_in_bochs() ? 10 : 5);
}

TEST_F(Bochs, ExtractWordDisplacement) {
  std::array<char, 16> bytes{};
  asm("vpbroadcastb %2, %%xmm17; vpextrw $0, %%xmm17, 6(%1)" : "+m"(bytes) : "r"(bytes.data()), "r"(1));
  EXPECT_EQ(std::string_view(bytes.data(), bytes.size()).find(1), is_in_bochs() ? 3U : 6U);
}

TEST_F(Bochs, HighVectorIndex) {
  const auto gather = [] {
    const int source = 7;
    int gathered = 0;
    asm("kxnorw %%k1, %%k1, %%k1; vpxord %%zmm17, %%zmm17, %%zmm17;"
        "vgatherdps (%1, %%zmm17), %%zmm18%{%%k1%}; vmovd %%xmm18, %0"
        : "=r"(gathered)
        : "r"(&source), "m"(source));
    return gathered;
  };
  if (is_in_bochs()) {
    EXPECT_EXIT(std::_Exit(gather()), testing::KilledBySignal(SIGILL), "");
  } else {
    EXPECT_EQ(gather(), 7);
  }
}

TEST_F(Bochs, ShiftRightBy64) {
  constexpr std::int64_t value = 5;
  std::int64_t logical = 0;
  std::int64_t arithmetic = 0;
  asm("vmovq %1, %%xmm17; vpsrlq $64, %%xmm17, %%xmm17; vmovq %%xmm17, %0" : "=r"(logical) : "r"(value));
  asm("vmovq %1, %%xmm17; vmovq %2, %%xmm18; vpsravq %%xmm18, %%xmm17, %%xmm17; vmovq %%xmm17, %0"
      : "=r"(arithmetic)
      : "r"(value), "r"(std::int64_t{64}));
  EXPECT_EQ(logical, is_in_bochs() ? value : 0);
  EXPECT_EQ(arithmetic, is_in_bochs() ? value : 0);
}

TEST_F(Bochs, HalfTie) {
  int half = 0;
  asm("vmovd %1, %%xmm17; vcvtps2ph $0, %%xmm17, %%xmm17; vmovd %%xmm17, %0"
      : "=r"(half)
      : "r"(1 + 0x1p-11F));
  EXPECT_EQ(half, is_in_bochs() ? 0x3c01 : 0x3c00);
}

TEST_F(Bochs, LargeDoubleToU64) {
  std::uint64_t whole = 0;
  asm("vmovq %1, %%xmm17; vcvttpd2uqq %%xmm17, %%xmm17; vmovq %%xmm17, %0" : "=r"(whole) : "r"(0x1p63));
  EXPECT_EQ(whole, is_in_bochs() ? ~std::uint64_t{0} : std::uint64_t{1} << 63);
}

TEST_F(Bochs, DiagonalArctan2) {
  long double angle = 0;
  asm("fpatan" : "=t"(angle) : "0"(-1.0L), "u"(1.0L) : "st(1)");
  EXPECT_DOUBLE_EQ(static_cast<double>(angle), is_in_bochs() ? M_PI_4 : 3 * M_PI_4);
}

#endif

}  // namespace
}  // namespace kirsch::core
