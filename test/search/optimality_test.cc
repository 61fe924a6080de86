#include <gtest/gtest.h>

#include <iterator>
#include <set>
#include <sstream>

#include "cpu/space/rules.h"
#include "fit/parameters.h"
#include "fit/problems.h"
#include "front/builders.h"
#include "front/kir.h"
#include "impl/legality.h"
#include "schedule/alternatives.h"
#include "schedule/machine.h"
#include "schedule/search.h"
#include "schedule/table.h"
#include "steps/steps_of.h"
#include "support/random.h"
#include "support/random_program.h"
#include "target/target.h"
#include "toy/toy_space.h"

namespace kirsch::core {
namespace {

const char* const depthwise_source =
    "input x: f32[30, 30, 64]\nconst w: f32[3, 3, 64]\n"
    "output y[h < 28, v < 28, c] = sum[r, s](x[h + r, v + s, c] * w[r, s, c])";

using TileSizes = SearchOptions::TileSizes;

i64 best_cost(const Graph& graph, const Target& target, const SearchOptions& options = {}) {
  return summarize(search(unscheduled(graph, target, 1), options)).cost;
}

Target toy_with_registers(i64 capacity) {
  Target target = toy_target();
  target.levels[0].capacity = capacity;
  return target;
}

// The toy matmul from its definition, sharing nothing with the search: no memo, no bound, no Spec.
struct ToyMatmul {
  std::array<i64, 3> sizes;  // m, n, k
  unsigned in_registers = 0;
  i64 free = 0;

  [[nodiscard]] double enumerate() const {
    if (in_registers == 7) return 0;
    const auto [m, n, k] = sizes;
    const std::array<std::array<i64, 2>, 3> shapes = {{{m, k}, {k, n}, {m, n}}};
    double best = infinite_cost;
    for (unsigned operand = 0; operand < 3; ++operand) {
      const auto [rows, columns] = shapes.at(operand);
      if ((in_registers >> operand & 1) != 0 || rows * columns > free) continue;
      const ToyMatmul moved{sizes, in_registers | 1U << operand, free - (rows * columns)};
      best = std::min(best, static_cast<double>(100 * rows * ceil_div(columns, 4)) + moved.enumerate());
    }
    for (std::size_t index = 0; index < 3; ++index) {
      for (i64 size = 1; size < sizes.at(index); size *= 2) {
        ToyMatmul tile = *this;
        tile.sizes.at(index) = size;
        const i64 whole_tiles = sizes.at(index) / size;
        double cost = static_cast<double>(whole_tiles) * tile.enumerate();
        tile.sizes.at(index) = sizes.at(index) % size;
        if (tile.sizes.at(index) != 0) cost += tile.enumerate();
        best = std::min(best, cost);
      }
    }
    return best;
  }
};

// Every Impl of a space, with no memo and no bound.
double enumerate_space(const State& state, SearchSpace& space, CostModel& model) {
  const Target& target = model.target();
  if (is_automatic_leaf(state.spec, target)) return 0;
  std::vector<Choice> choices;
  space.choices(state, choices);
  double best = infinite_cost;
  for (const Choice& choice : choices) {
    if (obstacle_to(state.spec, choice.action, target)) continue;
    Expansion expansion;
    expand(state.spec, choice.action, target, expansion);
    std::vector<Residences> residences(expansion.children.size());
    double cost = model.settle(state.spec, {}, expansion, residences);
    std::vector<Amounts> held(expansion.children.size());
    amounts_held(expansion.node, held);
    for (std::size_t child = 0; child < held.size() && cost < infinite_cost; ++child) {
      const State inner{expansion.children[child].spec, {}, {state.limits[0] - held[child][0]}, {}};
      cost += inner.limits[0] < 0 ? infinite_cost
                                  : expansion.children[child].count * enumerate_space(inner, space, model);
    }
    best = std::min(best, cost);
  }
  return best;
}

std::vector<std::string> words_of(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

TEST(ToySearch, PrintsTheDocumentedTable) {
  const std::string table =
      print_table(search(unscheduled(matmul_graph(MatmulSizes{8, 4, 8}), toy_target(), 1)));
  std::vector<std::string> words = words_of(table);
  std::erase_if(words, [](const std::string& word) { return word.starts_with("--"); });
  EXPECT_EQ(words, words_of(R"(Schedule
    Inputs: left: Tensor(8×4), right: Tensor(4×8)
    Output: output: Tensor(8×8)
    spec cost lvl0 lvl1
    move[lvl=0] leftR <- left       Matmul((8×4), (4×8), (8×8))               3200 = 800 + _  128 0
    move[lvl=0] rightR <- right     Matmul((8×4, lvl=0), (4×8), (8×8))        2400 = 800 + _   96 0
    move*[lvl=0] outputR <- output  Matmul((8×4, lvl=0), (4×8, lvl=0), (8×8)) 1600 = 1600 + _  64 0
    tile (left_1: 1×4, right_1: 4×1, output_1: 1×1) <- (leftR, rightR, outputR)
        Matmul((8×4, lvl=0), (4×8, lvl=0), (8×8, lvl=0)) 0 = 64 * _ 0 0
      split (left_2: 1×1, right_2: 1×1) <- (left_1, right_1)
          Matmul((1×4, lvl=0), (4×1, lvl=0), (1×1, lvl=0)) 0 = 4 * _ 0 0
        Matmul(left_2, right_2, output_1) Matmul((1×1, lvl=0), (1×1, lvl=0), (1×1, lvl=0)) 0 0 0
    store output <- outputR)"));
}

TEST(ToySearch, FindsTheDocumentedCosts) {
  const auto cost = [](MatmulSizes sizes, TileSizes tiles) {
    return best_cost(matmul_graph(sizes), toy_target(), {.tile_sizes = tiles});
  };
  EXPECT_EQ(cost({7, 13, 9}, TileSizes::PowersOfTwo), 8800);
  EXPECT_EQ(cost({16, 16, 16}, TileSizes::PowersOfTwo), 32000);
  EXPECT_EQ(cost({32, 32, 32}, TileSizes::PowersOfTwo), 230400);
  EXPECT_EQ(cost({64, 64, 64}, TileSizes::PowersOfTwo), 1740800);
  EXPECT_EQ(cost({8, 4, 8}, TileSizes::All), 3200);
  EXPECT_EQ(cost({7, 13, 9}, TileSizes::All), 8800);
  EXPECT_EQ(cost({16, 16, 16}, TileSizes::All), 29600);
}

TEST(ToySearch, MatchesAnIndependentEnumerationOfMatmuls) {
  for (const i64 registers : {3, 6, 11, 20}) {
    for (const MatmulSizes sizes : {MatmulSizes{2, 3, 5}, {4, 4, 4}, {1, 7, 3}, {5, 2, 4}}) {
      const ToyMatmul plain{{sizes.m, sizes.n, sizes.k}, 0, registers};
      EXPECT_EQ(best_cost(matmul_graph(sizes), toy_with_registers(registers)), plain.enumerate())
          << sizes.m << " " << sizes.k << " " << sizes.n << " in " << registers;
    }
  }
}

TEST(ToySearch, MatchesEnumerationOfConvolutionsAndPipelines) {
  const std::vector<Graph> graphs = {
      conv_graph({3, 3, 2, 2, 2}),
      conv_graph({2, 5, 1, 3, 1}),
      compose_graphs(
          {conv_graph({3, 2, 2, 2, 2}), reduce_sum_graph(dense_tensor("x", DType::F32, {2, 1, 2}))}),
      KirProgram("input x: f32[5]\nlet t[i < 4] = x[i] * x[i + 1]\noutput y[i < 3] = sum[r < 2](t[i + r])")
          .elaborate(),
  };
  for (const i64 registers : {4, 9, 16}) {
    const Target target = toy_with_registers(registers);
    for (const Graph& graph : graphs) {
      const State root{unscheduled(graph, target, 1).root->spec, {}, {registers}, {}};
      EXPECT_EQ(
          best_cost(graph, target),
          enumerate_space(root, *make_toy_space(target, TileSizes::PowersOfTwo), *make_cost_model(target)))
          << "program " << &graph - graphs.data() << " in " << registers;
    }
  }
}

// Also holds the replayed chain to the cost that the search reported.
void expect_pruning_changes_nothing(const Graph& graph, const Target& target, int threads) {
  const Schedule start = unscheduled(graph, target, threads);
  const Schedule pruned = search(start, {.pruning = SearchOptions::Pruning::Strict});
  const std::string chain = print_chain(steps_of(pruned));
  EXPECT_EQ(chain, print_chain(steps_of(search(start, {.pruning = SearchOptions::Pruning::Off}))));
  EXPECT_EQ(print_table(apply_steps(start, parse_chain(chain))), print_table(pruned));
}

TEST(Search, PruningChangesNothingOnTheToyTarget) {
  for (const Graph& graph : {matmul_graph(MatmulSizes{7, 13, 9}), matmul_graph(MatmulSizes{16, 8, 16}),
                             conv_graph({6, 6, 3, 3, 2})}) {
    expect_pruning_changes_nothing(graph, toy_target(), 1);
  }
}

TEST(Search, PruningChangesNothingOnCpus) {
  const std::string convolution =
      "input x: f32[14, 14, 96]\nconst w: f32[3, 3, 96, 80]\n"
      "output y[h < 14, v < 14, f] = sum[r, s, c](pad(x[h + r - 1, v + s - 1, c], 0) * w[r, s, c, f])";
  const std::string softmax =
      "input x: f32[300, 1000]\nlet e[r, c] = exp(x[r, c])\noutput y[r, c] = e[r, c] / sum[j](e[r, j])";
  std::vector<Graph> graphs = {KirProgram(convolution).elaborate(), KirProgram(softmax).elaborate()};
  for (const MatmulSizes sizes : {MatmulSizes{23, 23, 23},
                                  {127, 255, 511},
                                  {1024, 1024, 1024},
                                  {35, 2048, 700},
                                  {1, 4096, 4096},
                                  {4096, 2, 4096},
                                  {32, 50000, 32}}) {
    graphs.push_back(matmul_graph(sizes));
  }
  graphs.push_back(KirProgram(depthwise_source).elaborate());
  for (const Graph& graph : graphs) {
    expect_pruning_changes_nothing(graph, typical_target(Isa::Avx512), 2);
    expect_pruning_changes_nothing(graph, typical_target(Isa::Avx2, Fit::Zen3), 1);
  }
}

// Each built-in set of weights, and one that some user's fit might give.
std::vector<Target> targets_for(u64 seed) {
  const Target icelake = typical_target(Isa::Avx512);
  return {icelake, typical_target(Isa::Avx2, Fit::Zen3), perturbed(icelake, seed, 1.5)};
}

TEST(Search, PruningChangesNothingOnRandomPrograms) {
  for (u64 seed = first_test_seed(); seed < first_test_seed() + (60 * test_scale()); ++seed) {
    const std::string source = random_program(seed, {2, 30000});
    SCOPED_TRACE(fmt::format("KIRSCH_TEST_SEED={}\n{}", seed, source));
    for (Target target : targets_for(seed)) {
      // Caches of a few lines send small programs to memory, where the bound counts traffic.
      for (int level = l1_level; seed % 4 != 0 && level <= l3_level; ++level)
        target.levels[level].capacity = 1024 << level;
      expect_pruning_changes_nothing(KirProgram(source).elaborate(), target, 1 + static_cast<int>(seed % 3));
    }
  }
}

TEST(Search, PruningChangesNothingOnRandomLargeProblems) {
  for (u64 seed = first_test_seed(); seed < first_test_seed() + (30 * test_scale()); ++seed) {
    const FitProblem problem = draw_problem(static_cast<ProblemKind>(seed % 6), seed, 2);
    SCOPED_TRACE(fmt::format("KIRSCH_TEST_SEED={}\n{}", seed, problem.source));
    for (const Target& target : targets_for(seed))
      expect_pruning_changes_nothing(*start_of(problem, target).graph, target, problem.threads);
  }
}

TEST(Search, IsNoDearerThanItsOwnChainForASmallerProblem) {
  const auto start = [](i64 size) {
    return unscheduled(matmul_graph(MatmulSizes{size, 2, size}), typical_target(Isa::Avx2, Fit::Zen3), 1);
  };
  const char* chain = R"(tile(m=4, prefetch="left").tile(n=24).move("output", "reg", lanes="n").split(k=1))"
                      R"(.move("right", "reg").tile(m=1).move("left", "reg").leaf())";
  const i64 cost = summarize(search(start(4096))).cost;
  EXPECT_LE(cost, summarize(apply_steps(start(4096), parse_chain(chain))).cost);
  EXPECT_LE(cost, summarize(apply_steps(start(4096), steps_of(search(start(1024))))).cost);
}

TEST(Search, EachRuleNarrowsTheSpaceAndLiftingItLosesNothing) {
  const Target target = typical_target(Isa::Avx512);
  std::vector<Schedule> starts;
  for (u64 seed = 0; seed < 18; ++seed)
    starts.push_back(start_of(draw_problem(static_cast<ProblemKind>(seed % 6), seed, 2), target));
  starts.push_back(unscheduled(matmul_graph(MatmulSizes{600, 700, 2100}), target, 2));
  // Here, threads that share the memory only slow one another.
  Target crowded = target;
  crowded.core.shared_line_cycles = 500;
  starts.push_back(unscheduled(matmul_graph(MatmulSizes{1, 4096, 8192}), crowded, 2));
  std::string network = "input t0: f32[14, 14, 128]\nconst w: f32[3, 3, 128, 128]\n";
  for (int layer = 1; layer <= 12; ++layer) {
    network += fmt::format(
        "{} t{}[h < 14, v < 14, f] = sum[r, s, c](pad(t{}[h + r - 1, v + s - 1, c], 0) * w[r, s, c, f])\n",
        layer == 12 ? "output" : "let", layer, layer - 1);
  }
  starts.push_back(unscheduled(*scheduled(network, "").graph, target, 1));
  Graph fast = *scheduled(
                    "input x: f32[16, 16, 256]\nconst w: f32[3, 3, 256, 256]\n"
                    "output y[h < 14, v < 14, f] = sum[r, s, c](x[h + r, v + s, c] * w[r, s, c, f])",
                    "")
                    .graph;
  fast.is_fast = true;
  starts.push_back(unscheduled(fast, target, 1));
  // So short a sum does not repay its words.
  const char* bytes = R"(input x: i8[9, 2]
input w: i8[2, 9]
let t[m, n] = sum[k](x[m, k] * w[k, n])
output y[m, n] = t[m, n] + 1)";
  starts.push_back(unscheduled(*scheduled(bytes, "").graph, target, 1));
  // The search polls after every so many states.
  const auto effort_and_cost = [&](u64 lifted_rules) {
    std::vector<std::pair<int, i64>> results;
    for (const Schedule& start : starts) {
      int polls = 0;
      const Schedule best = search(start, {.pruning = SearchOptions::Pruning::Strict,
                                           .lifted_rules = lifted_rules,
                                           .poll = [&] { ++polls; }});
      results.emplace_back(polls, summarize(best).cost);
    }
    return results;
  };
  const auto usual = effort_and_cost(0);
  for (std::size_t rule = 0; rule < rule_table.size(); ++rule) {
    const auto lifted = effort_and_cost(u64{1} << rule);
    EXPECT_NE(lifted, usual) << rule_table.at(rule).name;
    for (std::size_t n = 0; n < usual.size(); ++n)
      EXPECT_LE(lifted[n].second, usual[n].second) << rule_table.at(rule).name;
  }
}

TEST(Search, OverlappingWindowsShareTheirLoads) {
  for (const Target& target : {typical_target(Isa::Avx512), typical_target(Isa::Avx2, Fit::Zen3)}) {
    const Schedule best = search(unscheduled(KirProgram(depthwise_source).elaborate(), target, 1));
    const std::string chain = print_chain(steps_of(best));
    EXPECT_NE(chain.find(R"(move("x", "reg").tile(v=1).split(s=1))"), std::string::npos) << chain;
  }
}

TEST(Search, ThreadsTakeWholeRowsOfACheapOutput) {
  for (const Target& target : {typical_target(Isa::Avx512), typical_target(Isa::Avx2, Fit::Zen3)}) {
    const Schedule best = search(unscheduled(matmul_graph(MatmulSizes{140, 5, 2063}), target, 2));
    const std::string chain = print_chain(steps_of(best));
    EXPECT_TRUE(chain.starts_with("tile(m=")) << chain;
  }
}

TEST(Search, ColumnsThatCrowdOneSetArePacked) {
  const Target target = typical_target(Isa::Avx2, Fit::Zen3);
  const Schedule best = search(unscheduled(matmul_graph(MatmulSizes{48, 2048, 1024}), target, 1));
  const std::string chain = print_chain(steps_of(best));
  EXPECT_NE(chain.find(R"(move("right", "l)"), std::string::npos) << chain;
}

TEST(Search, AlternativesDifferAndStartWithTheBest) {
  const Schedule start =
      unscheduled(matmul_graph(MatmulSizes{500, 600, 700}), typical_target(Isa::Avx512), 1);
  const std::vector<Schedule> found = search_alternatives(start, 32, 0);
  std::set<std::string> chains;
  for (const Schedule& schedule : found) chains.insert(print_chain(steps_of(schedule)));
  EXPECT_EQ(chains.size(), 32);
  EXPECT_EQ(found[0].root->hash, search(start).root->hash);
}

TEST(Search, KnownDecisionsGiveTheSameAnswer) {
  const Schedule start = unscheduled(matmul_graph(MatmulSizes{500, 600, 700}), typical_target(Isa::Avx2), 2);
  Decisions decisions;
  const Schedule first = search(start, {.used = &decisions});
  ASSERT_FALSE(decisions.empty());
  EXPECT_EQ(search(start, {.known = &decisions}).root->hash, first.root->hash);
  for (auto& [key, choice] : decisions) choice = 1000;
  EXPECT_EQ(search(start, {.known = &decisions}).root->hash, first.root->hash);
}

}  // namespace
}  // namespace kirsch::core
