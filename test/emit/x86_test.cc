#include "emit/x86.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>

#include "emit/trials.h"
#include "emit/x86_fixture.h"
#include "runtime/thread_pool.h"
#include "target/host.h"

namespace kirsch::core {
namespace {

// A matmul's register tile, inside loops that hold more numbers than there are registers, and before an
// epilogue that needs more vectors.
void add_tile(Trial& trial, int lanes, std::pair<int, int> rows_and_columns, Op combine) {
  using Kind = ir::Arithmetic::Kind;
  const int rows = rows_and_columns.first;
  const int columns = rows_and_columns.second;
  std::vector<ir::Reg> outer(20);
  for (ir::Reg& reg : outer) reg = trial.given(1);
  const auto copy_of = [&](ir::Reg source) {
    const ir::Reg copy = trial.reg();
    trial.add({ir::Arithmetic{copy, Kind::Copy, {source, 0}}});
    return copy;
  };
  const ir::Block tile = trial.block([&] {
    const ir::Reg left = copy_of(Trial::page);
    const ir::Reg right = copy_of(Trial::page);
    std::vector<ir::Vec> sums(static_cast<std::size_t>(rows) * columns);
    for (ir::Vec& sum : sums) sum = trial.compute(Op::Convert, DType::F32, {trial.vec(DType::F32, lanes, 0)});
    trial.add({ir::Loop{
        {outer[0], 3}, trial.block([&] {
          std::vector<ir::Vec> loaded(columns);
          for (ir::Vec& vector : loaded) {
            vector = trial.vec(DType::F32, lanes);
            trial.add({ir::Load{vector, {right, 0, i64{4} * lanes}, 4, trial.all_lanes(vector)}});
          }
          for (int row = 0; row < rows; ++row) {
            const ir::Vec factor = trial.vec(DType::F32, lanes);
            trial.add({ir::BroadcastLoad{factor, {left, 0, 4}}});
            for (int column = 0; column < columns; ++column) {
              const ir::Vec sum = sums[(row * columns) + column];
              trial.add(
                  {combine == Op::Add
                       ? ir::Compute{sum, Op::MultiplyAdd, {factor, loaded[column], sum}}
                       : ir::Compute{sum,
                                     combine,
                                     {trial.compute(Op::Add, DType::F32, {factor, loaded[column]}), sum}}});
            }
          }
        })}});
    trial.add({ir::If{outer[1],
                      trial.block([&] {
                        std::vector<ir::Vec> terms(8);
                        for (ir::Vec& term : terms) term = trial.given(DType::F32, lanes);
                        for (const ir::Vec sum : sums)
                          trial.add({ir::Compute{sum, Op::Add, {sum, trial.random.pick(terms)}}});
                      }),
                      {}}});
    for (const ir::Vec sum : sums) trial.expect(sum, "sum");
    for (const ir::Reg reg : outer) trial.add({ir::Arithmetic{reg, Kind::Add, {reg, 0}, {{}, 1}}});
  });
  trial.add({ir::Loop{{{}, 2}, {{ir::Loop{{{}, 2}, tile}}}}});
  for (const ir::Reg reg : outer) trial.expect(reg, "outer");
}

TEST_P(X86Test, Operations) {
  try_seeds(3, [](Trial& trial) { add_operations(trial, vector_bytes()); });
}
TEST_P(X86Test, Conversions) {
  try_seeds(10, [](Trial& trial) { add_conversions(trial, vector_bytes()); });
}
TEST_P(X86Test, Accesses) {
  try_seeds(4, [](Trial& trial) { add_accesses(trial, vector_bytes()); });
}
TEST_P(X86Test, IntegerLoads) { try_seeds(4, add_integer_loads); }
TEST_P(X86Test, Shuffles) {
  try_seeds(3, [](Trial& trial) { add_shuffles(trial, vector_bytes()); });
}
TEST_P(X86Test, ScalarArithmetic) {
  try_seeds(3, [](Trial& trial) { add_scalar_arithmetic(trial); });
}
TEST_P(X86Test, RandomPrograms) {
  try_seeds(100, [](Trial& trial) { add_random_program(trial, vector_bytes()); });
}

// Each is assigned by one statement, but the copy only in the first round.
TEST_P(X86Test, ACopyKeepsItsValueWhenItsSourceMovesOn) {
  try_seeds(1, [](Trial& trial) {
    const ir::Reg is_first = trial.given(1);
    const ir::Vec source = trial.vec(DType::I32, 4);
    const ir::Vec copy = trial.vec(DType::U32, 4);
    trial.add({ir::Loop{{{}, 2},
                        {{ir::Load{source, {Trial::page, 0, 16}, 4, trial.all_lanes(source)}},
                         {ir::If{is_first, {{ir::Compute{copy, Op::Convert, {source}}}}, {}}},
                         {ir::Arithmetic{is_first, ir::Arithmetic::Kind::Copy, {{}, 0}}}}}});
    trial.expect(copy, "copy");
  });
}

TEST_P(X86Test, CallsPassAnyNumberOfArguments) {
  for (const int count : {0, 6, 7, 14, 4100}) try_seeds(1, [&](Trial& trial) { add_calls(trial, count); });
}

// Values that are all live at once fill the upper registers, and then a frame of many pages.
TEST_P(X86Test, OperationsWorkOnHighRegistersAndSpilledValues) {
  try_seeds(2, [](Trial& trial) {
    add_operations(trial, vector_bytes(), 0.5);
    add_conversions(trial, vector_bytes(), 0.5);
    std::ranges::stable_sort(trial.function.body, {}, [](const ir::Statement& statement) {
      return std::holds_alternative<ir::Load>(statement.node)
                 ? 0
                 : (std::holds_alternative<ir::Store>(statement.node) ? 2 : 1);
    });
    EXPECT_GT(count_of(".probe", listing_of(trial)), 0);
  });
}

TEST_P(X86Test, EntryTakesEightParametersInAStructureAndTheRestOnTheStack) {
  Trial trial(0);
  trial.function = {{"a", "b", "c", "d", "e", "f", "g", "h", "i", "j"}, 10};
  for (const int parameter : {7, 8, 9})
    trial.add({ir::ScalarStore{trial.vec(DType::I64, 2, parameter), {{parameter}}}});
  const std::string text = listing_of(trial);
  EXPECT_EQ(count_of("f0:  ; [rdi]: a, b, c, d, e, f, g, h; on the stack: i, j\n", text), 1) << text;
  for (const char* place : {"[rdi+56]", "[rsp+8]", "[rsp+16]", "vzeroupper"})
    EXPECT_EQ(count_of(place, text), 1) << text;
  if (!can_run(GetParam())) return;
  std::array<i64, 10> cells{};
  std::vector<u64> parameters;
  parameters.reserve(cells.size());
  for (i64& cell : cells) parameters.push_back(reinterpret_cast<u64>(&cell));
  EXPECT_EQ(compile_x86(trial.module(), GetParam())->call(parameters, thread_pool()), std::nullopt);
  EXPECT_EQ(cells, (std::array<i64, 10>{0, 0, 0, 0, 0, 0, 0, 7, 8, 9}));
}

TEST_P(X86Test, OnlyAModuleThatNeedsNoStateHasADirectEntry) {
  Trial trial(0);
  trial.expect(trial.given(DType::F32, 4), "copy");
  const std::unique_ptr<Executable> code = compile_x86(trial.module(), GetParam());
  ASSERT_NE(code->direct_entry(), nullptr);
  const auto call_directly = [&](const auto& buffers) {
    code->direct_entry()(std::array{buffers[0].data(), buffers[1].data(), buffers[2].data()}.data());
    return std::nullopt;
  };
  EXPECT_EQ(can_run(GetParam()) ? trial.fault(call_directly) : "", "");
  const ir::Vec condition = trial.given(DType::Bool, 4);
  trial.add({ir::Require{condition, trial.all_lanes(condition), 0}});
  EXPECT_EQ(compile_x86(trial.module(), GetParam())->direct_entry(), nullptr);
}

TEST_P(X86Test, MatmulLoopHasNothingButLoadsMultiplyAddsAndThreeMore) {
  const bool is_wide = GetParam() == Isa::Avx512;
  for (const std::pair<int, int>& shape :
       is_wide ? std::vector<std::pair<int, int>>{{14, 2}, {9, 3}, {6, 4}, {31, 1}}
               : std::vector<std::pair<int, int>>{{6, 2}, {4, 3}, {14, 1}}) {
    const auto [rows, columns] = shape;
    const auto build = [&](Trial& trial) { add_tile(trial, vector_bytes() / 4, shape, Op::Add); };
    Trial trial(0);
    build(trial);
    const std::string loop = inner_loop_of(trial);
    const int broadcasts = is_wide && columns == 1 ? 0 : rows;
    EXPECT_EQ(count_of("vfmadd231ps", loop), rows * columns) << loop;
    EXPECT_EQ(count_of("\n", loop), (rows * columns) + columns + broadcasts + 4) << loop;
    EXPECT_EQ(count_of("rsp", loop), 0) << loop;
    try_seeds(1, build);
  }
}

TEST_P(X86Test, MinimumTakesTwoOrThreeInstructionsAndNoCopy) {
  Trial trial(0);
  add_tile(trial, vector_bytes() / 4, {5, 2}, Op::Minimum);
  const std::string loop = inner_loop_of(trial);
  EXPECT_EQ(count_of("\n", loop), (10 * (GetParam() == Isa::Avx512 ? 3 : 4)) + 7 + 4) << loop;
}

TEST_P(X86Test, ConstantsAreHoistedWhileRegistersLastAndStoredOnce) {
  for (const int count : {5, 60}) {
    Trial trial(0);
    const int lanes = vector_bytes() / 4;
    trial.add({ir::Loop{{{}, 9}, trial.block([&] {
                          trial.add({ir::Origin{3}});
                          ir::Vec x = trial.given(DType::F32, lanes);
                          for (int i = 0; i < 2 * count; ++i) {
                            x = trial.compute(
                                Op::Add, DType::F32,
                                {x, trial.vec(DType::F32, lanes, bits_of(0.5 + (i % count), DType::F32))});
                          }
                          trial.expect(x, "sum");
                        })}});
    const int in_memory = count_of("[c", inner_loop_of(trial)) / 2;
    EXPECT_EQ(in_memory, count == 5 ? 0 : count - (vector_registers_of(GetParam()) - 2));
    const std::string text = listing_of(trial);
    const std::string data = text.substr(text.find("\ndata:\n"));
    EXPECT_EQ(count_of("    c", data), count) << data;
    EXPECT_EQ(count_of("0x40200000 (2.5)", data), 1) << data;
    for (const ListingLine& line : list_x86(trial.module(), GetParam())) {
      EXPECT_TRUE(count_of("vaddps", line.text) == 0 || line.origin == 3) << line.text;
    }
  }
}

TEST_P(X86Test, OverlappingLoadsAreJoinedOnAvx512) {
  try_seeds(1, [](Trial& trial) {
    const int bytes = vector_bytes();
    std::vector<ir::Vec> taps;
    for (const int shift : {0, 4, 8}) {
      for (int column = 0; column < 4; ++column) {
        const ir::Vec tap = taps.emplace_back(trial.vec(DType::I32, bytes / 4));
        trial.add({ir::Load{tap, {Trial::page, shift + (i64{column} * bytes)}, 4, trial.all_lanes(tap)}});
      }
    }
    for (const ir::Vec tap : taps) trial.expect(tap, "tap");
    EXPECT_EQ(count_of("valignd", listing_of(trial)), GetParam() == Isa::Avx512 ? 6 : 0);
  });
}

TEST_P(X86Test, EveryInstructionCanBeListed) {
  Trial trial(0);
  add_operations(trial, vector_bytes(), 0.3);
  add_accesses(trial, vector_bytes(), 0.3);
  add_operations(trial, vector_bytes(), 1, Widths::Narrow);
  add_accesses(trial, vector_bytes(), 1, Widths::Narrow);
  add_interleaved_accesses(trial, vector_bytes(), 0.3);
  add_scalar_arithmetic(trial, 0.1);
  add_calls(trial, 9);
  const std::string text = listing_of(trial);
  EXPECT_GT(count_of("call call_lanes\n", text), 0);
  EXPECT_EQ(count_of("call f0\n", text), 1);
}

TEST_P(X86Test, NoPageIsWritableAndExecutable) {
  Trial trial(0);
  const std::unique_ptr<Executable> code = compile_x86(trial.module(), GetParam());
  std::ifstream mappings("/proc/self/maps");
  ASSERT_TRUE(mappings.is_open());
  for (std::string line; std::getline(mappings, line);) EXPECT_EQ(count_of(" rwx", line), 0) << line;
}

INSTANTIATE_TEST_SUITE_P(, X86Test, testing::Values(Isa::Avx2, Isa::Avx512),
                         [](const auto& isa) { return std::string(name_of(isa.param)); });

}  // namespace
}  // namespace kirsch::core
