#pragma once

#include "front/kir.h"
#include "front/run_graph.h"

// Statements that follow a few small tensors.
namespace kirsch::core {

inline Graph graph_of(const std::string& source) { return KirProgram(source, "p.kir").elaborate(); }

inline Graph graph_after_prelude(const std::string& statements) {
  return graph_of("size N = 4\ninput x: f32[N]\ninput m: f32[2, 3]\ninput ids: i64[3]\n" + statements);
}

inline Elements result_of(const std::string& statements, const Elements& ids = {2, -1, 0}) {
  return run_graph(graph_after_prelude(statements),
                   {{"x", {10, 20, 30, 40}}, {"m", {1, 5, 3, 4, 2, 6}}, {"ids", ids}});
}

using ResultCases = std::vector<std::pair<std::string, Elements>>;

inline void expect_results(const ResultCases& cases) {
  for (const auto& [statements, expected] : cases) {
    SCOPED_TRACE(statements);
    EXPECT_EQ(result_of(statements), expected);
  }
}

inline void expect_errors(const std::vector<std::pair<std::string, std::string>>& cases) {
  for (const auto& entry : cases) {
    EXPECT_TRUE(is_refused([&] { graph_after_prelude(entry.first); }, entry.second))
        << entry.first.substr(0, 99);
  }
}

}  // namespace kirsch::core
