// What the code of regions and recurrences must be free of.
#include <gmock/gmock.h>

#include "ir/print.h"
#include "lower/lower.h"
#include "schedule/table.h"
#include "support/scheduled.h"

namespace kirsch::core {
namespace {

Lowered lowered_by_search(const std::string& source, int threads = 1) {
  return lower(scheduled(source, "search()", typical_target(Isa::Avx512), threads));
}

// How often statements run, in code whose loops have fixed counts. Both sides of a branch count.
struct Tally {
  double statements = 0;
  double stores = 0;
  double gathers = 0;
  double selections = 0;

  void add(const ir::Module& module, const ir::Block& block, double times) {
    for (const ir::Statement& statement : block) {
      const auto& node = statement.node;
      statements += times;
      if (const auto* loop = std::get_if<ir::Loop>(&node)) {
        EXPECT_LT(loop->count.reg.id, 0);
        add(module, loop->body, times * static_cast<double>(loop->count.constant));
      } else if (const auto* call = std::get_if<ir::Call>(&node)) {
        add(module, module.functions[call->function].body, times);
      } else if (const auto* branch = std::get_if<ir::If>(&node)) {
        add(module, branch->then, times);
        add(module, branch->otherwise, times);
      }
      const auto* compute = std::get_if<ir::Compute>(&node);
      if (std::holds_alternative<ir::Store>(node)) stores += times;
      if (std::holds_alternative<ir::Gather>(node)) gathers += times;
      if (std::holds_alternative<ir::Blend>(node) || (compute != nullptr && compute->op == Op::Select))
        selections += times;
    }
  }
};

TEST(Legs, InteriorsHaveNoGatherOrMask) {
  for (const char* value :
       {"a[(i - 1) % N, j] + a[i, (j + 1) % N]", "a[clip(i + 1, 0, N - 1), clip(j - 1, 0, N - 1)] + a[i, j]",
        "a[abs(i - 1), N - 1 - abs(N - 2 - j)] + a[i, j]",
        "where((0 < i < N - 1) & (0 < j < N - 1), a[i - 1, j] + a[i, j + 1], a[i, j])",
        "pad(a[i, j - 1], pad(a[i - 1, j], 1)) + a[i, j]",
        "sum[r < 3, s < 3](a[clip(i + r - 1, 0, N - 1), clip(j + s - 1, 0, N - 1)])"}) {
    const std::string source =
        fmt::format("size N = 1024\ninput a: f32[N, N]\noutput y[i < N, j < N] = {}", value);
    const ir::Module module = lower(scheduled(source, "expose().regions().search()")).main;
    Tally tally;
    tally.add(module, module.functions.back().body, 1);
    // The borders are a sixteenth of the vectors at most.
    EXPECT_GE(tally.stores, 1024 * 1024 / 16) << value;
    EXPECT_LE(tally.gathers + tally.selections, tally.stores / 16) << value;
  }
}

// The tensors fit in a cache, so memory does not hide what a gather costs.
TEST(Legs, TheSearchCutsBordersThatWouldGather) {
  for (const char* value : {"a[i, (j + 1) % N]", "a[i, clip(j - 1, 0, N - 1)]", "a[i, abs(j - 1)]"}) {
    const std::string source =
        fmt::format("size N = 256\ninput a: f32[N, N]\noutput y[i, j < N] = {}", value);
    EXPECT_THAT(print_table(scheduled(source, "search()")), testing::HasSubstr("regions(")) << value;
  }
}

TEST(Legs, ScratchDoesNotGrowWithTheSteps) {
  for (const char* statements :
       {"let u[t < T + 1, i < N] = where(t == 0, a[i], where(0 < i < N - 1, u[t - 1, i - 1] + u[t - 1, i + "
        "1], 0))\n"
        "output y[i] = u[T, i]",
        "let u[t < T + 1, i < N] = where(t < 2, a[i], u[t - 1, (i + 1) % N] - u[t - 2, i])\n"
        "output y[i] = u[T, i] - u[T - 1, i]",
        "let u[t < T + 1, i < N] = where(t == T, a[i], pad(u[t + 1, i - 1], 0))\noutput y[i] = u[0, i]",
        "let u[t < T, i < N] = where(t == 0, a[i], pad(u[t - 1, i - 1], 0))\noutput y[t] = sum[i](u[t, i])",
        "let push[t < T, i < N] = sin(a[i] * t)\nlet u[t, i] = push[t, i] + pad(u[t - 1, i + 1], 0)\n"
        "output y[i] = u[T - 1, i]",
        "let u[t < T, i < N] = a[i] + pad(h[t - 1, i + 1], 0)\nlet h[t, i] = u[t, i] - pad(u[t, i - 1], 0)\n"
        "output y[i] = h[T - 1, i]"}) {
    for (const int threads : {1, 2}) {
      for (const char* steps : {"size T = 100", "size T = 100000", "dynamic T = 100"}) {
        const Lowered lowered = lowered_by_search(
            fmt::format("size N = 20000\n{}\ninput a: f32[N]\n{}", steps, statements), threads);
        EXPECT_LE(evaluate(lowered.scratch_bytes, Sizes{100000}), 6 * 20000 * 4) << steps << "\n"
                                                                                 << statements;
      }
    }
  }
}

// A load of what was just stored past the caches waits for memory.
TEST(Legs, WhatARecurrenceReadsAgainIsNotStreamed) {
  for (const int columns : {1, 64, 1000}) {
    const std::string source =
        fmt::format("input x: f32[{}, {}]\noutput y[i, c] = x[i, c] + 0.5 * pad(y[i - 1, c], 0)",
                    64'000'000 / columns, columns);
    const std::string table = print_table(scheduled(source, "search()"));
    // The first step is no loop's.
    EXPECT_THAT(table.substr(table.find("store ")), testing::Not(testing::HasSubstr("stream"))) << columns;
  }
}

std::size_t lines_of_code(const std::string& source) {
  return std::ranges::count(ir::print(lowered_by_search(source).main), '\n');
}

TEST(Legs, DeepPaddingTakesLittleCode) {
  for (const int size : {128, 256, 4096}) {
    EXPECT_LT(lines_of_code(fmt::format(
                  "size N = {}\ninput a: f32[N]\noutput y[i < N, j < N] = pad(a[i - j], 0)", size)),
              5000)
        << size;
  }
  for (const int size : {128, 256}) {
    for (const char* statements :
         {"output y[i < 2 * N - 1, j < 2 * N - 1] = sum[r, s](pad(a[i + r - N + 1, j + s - N + 1], 0) * b[r, "
          "s])",
          "let p[i < 3 * N - 2, j < 3 * N - 2] = pad(a[i - N + 1, j - N + 1], 0)\n"
          "output y[i < 2 * N - 1, j < 2 * N - 1] = sum[r, s](p[i + r, j + s] * b[r, s])"}) {
      EXPECT_LT(lines_of_code(
                    fmt::format("size N = {}\ninput a: f32[N, N]\ninput b: f32[N, N]\n{}", size, statements)),
                20000)
          << size << "\n"
          << statements;
    }
  }
}

TEST(Legs, NestedPadsTakeLinearWork) {
  const auto statements_run = [](int count) {
    std::string inputs;
    std::string value = "0";
    for (int n = count; n-- > 0;) {
      inputs += fmt::format("input x{}: f32[64, 32]\n", n);
      value = fmt::format("pad(x{}[i, j - {}], {})", n, 32 * n, value);
    }
    const ir::Module module =
        lowered_by_search(fmt::format("{}output y[i < 64, j < {}] = {}", inputs, 32 * count, value)).main;
    Tally tally;
    tally.add(module, module.functions.back().body, 1);
    return tally.statements;
  };
  EXPECT_LE(statements_run(26), 1.25 * 13 * statements_run(2));
}

}  // namespace
}  // namespace kirsch::core
