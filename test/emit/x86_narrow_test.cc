#include <algorithm>

#include "emit/trial_shapes.h"
#include "emit/x86_fixture.h"
#include "ir/stride.h"

namespace kirsch::core {
namespace {

class X86NarrowTest : public X86Test {
 protected:
  // The instructions of the statements that `build` adds, but for loads of constants.
  static std::vector<std::string> instructions_of(
      Trial& trial, const std::function<void()>& build, const std::function<void()>& finish = [] {}) {
    trial.add({ir::Origin{1}});
    build();
    trial.add({ir::Origin{0}});
    finish();
    std::vector<std::string> lines;
    for (const ListingLine& line : list_x86(trial.module(), GetParam())) {
      const bool is_move =
          count_of("vmovups", line.text) + count_of("kmov", line.text) + count_of("broadcast", line.text) > 0;
      const bool is_constant = is_move && count_of("[c", line.text) > 0 && count_of("{k", line.text) == 0;
      if (line.origin == 1 && !is_constant && count_of("vmovaps", line.text) == 0) lines.push_back(line.text);
    }
    return lines;
  }

  static MoveCounts counts_in(const std::vector<std::string>& lines) {
    MoveCounts counts;
    for (const std::string& line : lines) {
      const bool is_access = count_of("[r", line) > 0;
      const bool is_move =
          count_of("vmov", line) + count_of("vpextr", line) + count_of("vbroadcastf128", line) > 0 &&
          is_access;
      counts.accesses += is_access ? 1 : 0;
      counts.shuffles += is_move || count_of("vxorps", line) > 0 ? 0 : 1;
    }
    return counts;
  }
};

TEST_P(X86NarrowTest, Operations) {
  try_seeds(12, [](Trial& trial) { add_operations(trial, vector_bytes(), 1, Widths::Narrow); });
}
TEST_P(X86NarrowTest, Conversions) {
  try_seeds(3, [](Trial& trial) { add_conversions(trial, vector_bytes(), 1, Widths::Narrow); });
}
TEST_P(X86NarrowTest, Accesses) {
  try_seeds(12, [](Trial& trial) { add_accesses(trial, vector_bytes(), 1, Widths::Narrow); });
}
TEST_P(X86NarrowTest, Shuffles) {
  try_seeds(9, [](Trial& trial) { add_shuffles(trial, vector_bytes(), 1, Widths::Narrow); });
}
TEST_P(X86NarrowTest, RandomPrograms) {
  try_seeds(30, [](Trial& trial) { add_random_program(trial, vector_bytes(), Widths::Narrow); });
}

TEST_P(X86NarrowTest, InterleavedAccesses) {
  for (const Widths widths : {Widths::Wide, Widths::Narrow})
    try_seeds(3, [&](Trial& trial) { add_interleaved_accesses(trial, vector_bytes(), 1, widths); });
}

// AVX-512 has a mask for each, and so needs only a sample.
TEST_P(X86NarrowTest, EveryRangeOfAdjacentLanes) {
  for (const DType type : {DType::I8, DType::U16}) {
    for (int lanes = 4; lanes * bytes_of(type) <= vector_bytes(); lanes *= 2)
      try_seeds(
          1, [&](Trial& trial) { add_every_range(trial, type, lanes, GetParam() == Isa::Avx2 ? 1 : 0.02); });
  }
}

// The masks that are all live at once are spilled too.
TEST_P(X86NarrowTest, OperationsWorkOnHighRegistersAndSpilledValues) {
  try_seeds(3, [](Trial& trial) {
    add_operations(trial, vector_bytes(), 1, Widths::Narrow);
    std::ranges::stable_sort(trial.function.body, {}, [](const ir::Statement& statement) {
      return std::holds_alternative<ir::Load>(statement.node)
                 ? 0
                 : (std::holds_alternative<ir::Store>(statement.node) ? 2 : 1);
    });
  });
}

TEST_P(X86NarrowTest, NothingIsWrappedOrCopiedWithoutNeed) {
  using enum DType;
  struct Case {
    Op op;
    DType from;
    DType to;
    int lane_bytes;
    std::size_t instructions;
  };
  for (const auto [op, from, to, lane_bytes, instructions] :
       std::vector<Case>{{Op::Add, I8, I8, 1, 1},
                         {Op::Add, U8, U8, 2, 1},
                         {Op::Subtract, I16, I16, 2, 1},
                         {Op::Multiply, I16, I16, 2, 1},
                         {Op::Multiply, U16, U16, 4, 1},
                         {Op::MultiplyHigh, U16, U16, 2, 1},
                         {Op::Minimum, U8, U8, 1, 1},
                         {Op::Abs, I16, I16, 2, 1},
                         {Op::Convert, U8, I8, 1, 0},
                         {Op::Convert, I16, U16, 2, 0},
                         {Op::Convert, U8, I16, 2, 0},
                         {Op::Convert, I8, U16, 2, 0}}) {
    Trial trial(0);
    const ir::Vec a = trial.given(from, vector_bytes() / lane_bytes);
    const ir::Vec b =
        op == Op::Convert || op == Op::Abs ? ir::Vec{} : trial.given(from, vector_bytes() / lane_bytes);
    trial.add({ir::Origin{1}});
    const ir::Vec result = trial.compute(op, to, {a, b});
    trial.add({ir::Origin{0}});
    trial.expect(trial.compute(Op::Not, to, {result}), "result");
    trial.expect(trial.compute(Op::Not, from, {a}), "argument");
    EXPECT_EQ(std::ranges::count(list_x86(trial.module(), GetParam()), 1, &ListingLine::origin), instructions)
        << listing_of(trial);
  }
}

TEST_P(X86NarrowTest, FloatsAreStoredAsBytesWithNoSecondClamp) {
  Trial trial(0);
  const ir::Vec x = trial.given(DType::F32, vector_bytes() / 4);
  const auto lines =
      instructions_of(trial, [&] { trial.expect(trial.compute(Op::Convert, DType::U8, {x}), "bytes"); });
  EXPECT_EQ(lines.size(), GetParam() == Isa::Avx2 ? 6U : 5U) << listing_of(trial);
}

TEST_P(X86NarrowTest, ARowsEndTakesAFewMoves) {
  for (const bool is_fixed : {true, false}) {
    Trial trial(0);
    const ir::Vec x = trial.vec(DType::U8, vector_bytes());
    const ir::Lanes lanes = {0,
                             is_fixed ? ir::Scalar{{}, vector_bytes() - 1} : ir::Scalar{trial.given(5), 0}};
    const auto lines = instructions_of(trial, [&] {
      trial.add({ir::Load{x, {Trial::page}, 1, lanes}});
      trial.add({ir::Store{x, {Trial::output}, 1, lanes}});
    });
    // At run time these are on several paths.
    EXPECT_LE(counts_in(lines).accesses, is_fixed ? 7 : 24) << listing_of(trial);
  }
}

TEST_P(X86NarrowTest, TheEstimatesForInterleavedChannelsAreTheInstructions) {
  const auto check = [](DType type, int lanes) {
    for (const int ways : {2, 3, 4}) {
      SCOPED_TRACE(fmt::format("{} channels of {}x{}", ways, name_of(type), lanes));
      Trial loading(0);
      const ir::Vec x = loading.vec(type, lanes);
      const auto load = [&] {
        loading.add({ir::Load{x, {Trial::page}, i64{ways} * bytes_of(type), loading.all_lanes(x)}});
      };
      const MoveCounts loads = counts_in(
          instructions_of(loading, load, [&] { loading.add({ir::ScalarStore{x, {Trial::page}}}); }));
      const MoveCounts for_loads = interleaved_load_counts(ways, type, lanes, GetParam());
      EXPECT_EQ(loads.accesses, for_loads.accesses) << listing_of(loading);
      EXPECT_NEAR(loads.shuffles, for_loads.shuffles, 1) << listing_of(loading);

      Trial storing(0);
      std::vector<ir::Vec> values(ways);
      for (ir::Vec& value : values) value = storing.given(type, lanes);
      // Keeps the loads from becoming memory operands.
      storing.add({ir::ScalarStore{values[0], {Trial::page}}});
      const MoveCounts stores = counts_in(
          instructions_of(storing, [&] { storing.add({ir::StoreInterleaved{values, {Trial::page}}}); }));
      const MoveCounts for_stores = interleaved_store_counts(ways, type, lanes, GetParam());
      EXPECT_EQ(stores.accesses, for_stores.accesses) << listing_of(storing);
      EXPECT_NEAR(stores.shuffles, for_stores.shuffles, 1) << listing_of(storing);
    }
  };
  for (const Widths widths : {Widths::Wide, Widths::Narrow}) for_each_shape(vector_bytes(), widths, check);
}

INSTANTIATE_TEST_SUITE_P(, X86NarrowTest, testing::Values(Isa::Avx2, Isa::Avx512),
                         [](const auto& isa) { return std::string(name_of(isa.param)); });

}  // namespace
}  // namespace kirsch::core
