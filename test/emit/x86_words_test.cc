#include "emit/word_trials.h"
#include "emit/x86_fixture.h"

namespace kirsch::core {
namespace {

class X86WordsTest : public X86Test {
 protected:
  static Trial tile_trial(const DotTile& tile) {
    Trial trial(0);
    add_dot_tile(trial, vector_bytes(), tile);
    return trial;
  }

  static void try_dots(const std::vector<Dot>& dots) {
    if (!can_run(dots[0], GetParam())) GTEST_SKIP() << "this processor lacks the instructions";
    try_seeds(6, [&](Trial& trial) { add_word_operations(trial, vector_bytes(), dots); });
    for (const Dot dot : dots) {
      for (const DotTile& tile :
           {DotTile{dot}, DotTile{dot, 6, 2, true, true}, DotTile{dot, 11, 3}, DotTile{dot, 4, 1}})
        try_seeds(1, [&](Trial& trial) { add_dot_tile(trial, vector_bytes(), tile); });
    }
  }
};

TEST_P(X86WordsTest, Operations) { try_dots({Dot::Vpmaddwd, Dot::Vpmaddubsw}); }
TEST_P(X86WordsTest, VnniOperations) { try_dots({Dot::Vpdpwssd, Dot::Vpdpbusd}); }

TEST_P(X86WordsTest, TileLoopHasNoCopyAndNoSpill) {
  for (const Dot dot : {Dot::Vpmaddwd, Dot::Vpmaddubsw, Dot::Vpdpwssd, Dot::Vpdpbusd}) {
    for (const bool widens : {false, true}) {
      for (const bool has_blocks : {false, true}) {
        const std::string loop = inner_loop_of(tile_trial({dot, 6, 2, widens, has_blocks}));
        EXPECT_EQ(count_of(info_of(dot).name, loop), 12) << loop;
        EXPECT_EQ(count_of("vpmovsxbw", loop), widens ? 2 : 0) << loop;
        EXPECT_EQ(count_of("\n", loop), (info_of(dot).has_addend ? 12 : 24) + 2 + 6 + 3) << loop;
        EXPECT_EQ(count_of("rsp", loop), 0) << loop;
      }
    }
  }
}

TEST_P(X86WordsTest, ABroadcastPairIsWidenedByOneMoreInstruction) {
  Trial trial(0);
  const ir::Vec pairs = trial.vec(DType::U16, vector_bytes() / 4);
  trial.add({ir::Loop{{{}, 2}, trial.block([&] {
                        trial.add({ir::BroadcastLoad{pairs, {Trial::page}}});
                        trial.expect(trial.compute(Op::WidenBytes, DType::I32, {pairs}), "words");
                      })}});
  const std::string loop = inner_loop_of(trial);
  EXPECT_EQ(count_of("vpbroadcastw", loop) + count_of("vpmovzxbw", loop), 2) << loop;
  EXPECT_EQ(count_of("\n", loop), 2 + 3) << loop;
}

TEST_P(X86WordsTest, AnOuterSumCostsAtMostOneMemoryOperandAndOneStoreForEachBlock) {
  const std::string text = listing_of(tile_trial({Dot::Vpmaddubsw, 6, 2, false, true}));
  const std::size_t begin = text.find(".loop0:");
  const std::string block = text.substr(begin, text.find("jnz .loop0") - begin);
  const int spilled = GetParam() == Isa::Avx2 ? 12 : 0;
  EXPECT_EQ(count_of("vmovups [rsp", block), spilled) << block;
  EXPECT_EQ(count_of("rsp", block), 2 * spilled) << block;
  EXPECT_EQ(count_of("vmovups", block), spilled + 3) << block;
  EXPECT_EQ(count_of("vmovaps", block), 0) << block;
}

INSTANTIATE_TEST_SUITE_P(, X86WordsTest, testing::Values(Isa::Avx2, Isa::Avx512),
                         [](const auto& isa) { return std::string(name_of(isa.param)); });

}  // namespace
}  // namespace kirsch::core
