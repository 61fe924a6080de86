#include "report/compact_table.h"

#include <gmock/gmock.h>

#include "report/compact_lines.h"
#include "report/remarks.h"
#include "report/wrap.h"
#include "support/random.h"
#include "support/random_program.h"
#include "support/scheduled.h"
#include "support/sweep_program.h"

namespace kirsch::core {
namespace {

std::vector<std::string> compact_texts(const std::string& source, const std::string& chain) {
  const Schedule schedule = scheduled(source, chain, typical_target(Isa::Avx512), 2);
  std::vector<std::string> texts;
  for (const CompactLine& line : compact_lines(rows_of(schedule), *schedule.graph, *schedule.target))
    texts.push_back((line.is_one_of_several ? "- " : "") + line.text);
  return texts;
}

TEST(CompactLines, SpellOutAMatmul) {
  EXPECT_THAT(compact_texts(matmul_source(10, 32, 128),
                            R"(tile(n=64, parallel=True).move("b", "l2", layout=panels(n=64)).tile(m=6).)" +
                                register_tile_chain()),
              testing::IsSupersetOf({"for n in 128 by 64, parallel", "pack b -> l2, panels(n=64), 8 KiB",
                                     "packed b = b", "for m in 10 by 6", "- m=6: hold y 6×64, 16 lanes of n",
                                     "- m=4: hold y 4×64, 16 lanes of n", "load b 1×64",
                                     "for m in 6, unroll=6", "broadcast a", "y += a * b", "store y"}));
  EXPECT_THAT(compact_texts(matmul_source(8, 4, 2), "tile(m=2)"),
              testing::ElementsAre("for m in 8 by 2", "unscheduled: m in 2, n in 2, k in 4"));
}

TEST(CompactLines, KeepTheSourcesNames) {
  EXPECT_THAT(compact_texts("input x_buffer: f32[17]\noutput y[i < 16] = (x_buffer[i] - x_buffer[i + 1]) * 2",
                            R"(move_output(0, lanes="i").move_inputs(0).leaf())"),
              testing::ElementsAre("hold y 16, 16 lanes of i", "load x_buffer ×2",
                                   "y = (x_buffer - x_buffer) * 2", "store y"));
}

TEST(CompactTable, FitsAnyWidth) {
  for (u64 seed = first_test_seed(); seed < first_test_seed() + (60 * test_scale()); ++seed) {
    const double dynamic_chance = seed % 3 == 0 ? 0.4 : 0;
    const std::string source = seed % 2 == 0 ? random_sweep_program(seed, dynamic_chance).source
                                             : random_program(seed, {.dynamic_chance = dynamic_chance});
    SCOPED_TRACE(fmt::format("seed {}:\n{}", seed, source));
    const Schedule schedule =
        scheduled(source, seed % 5 == 0 ? "complete()" : "search()", typical_target(Isa::Avx2), 2);
    const std::size_t columns = 8 + (seed * 7 % 100);
    std::istringstream lines(print_compact_table(schedule, columns) +
                             print_remarks(remarks_on(schedule, effort_of(schedule)),
                                           KirProgram(source).statement_lines(), columns));
    std::size_t count = 0;
    for (std::string line; std::getline(lines, line); ++count) EXPECT_LE(columns_of(line), columns) << line;
    EXPECT_GE(count, rows_of(schedule).size());
  }
}

}  // namespace
}  // namespace kirsch::core
