// No float accumulator of a searched CPU schedule takes more than 4,096 additions in a row.
#include <gtest/gtest.h>

#include <cmath>
#include <map>

#include "front/kir.h"
#include "impl/build.h"
#include "lower/lower.h"
#include "schedule/alternatives.h"
#include "schedule/search.h"
#include "steps/steps_of.h"
#include "support/random.h"

namespace kirsch::core {
namespace {

// Follows a function's vector registers, each of which counts the additions in a row that made it.
class AdditionCounter {
 public:
  explicit AdditionCounter(const ir::Function& function)
      : function_(function), counts_(function.vectors.size()) {
    run(function.body);
  }

  [[nodiscard]] double most() const { return most_; }

 private:
  void run(const ir::Block& block) {
    for (const ir::Statement& statement : block)
      std::visit([this](const auto& node) { this->step(node); }, statement.node);
  }

  void set(ir::Vec vector, double count) {
    replaced_.emplace_back(vector.id, std::exchange(counts_[vector.id], count));
    most_ = std::max(most_, count);
  }

  template <class Other>
  void step(const Other& node) {
    if constexpr (requires { ir::Vec{node.result}; }) set(node.result, 0);
  }
  void step(const ir::Compute& node) {
    const bool is_sum = is_float(function_.vectors[node.result.id].type) &&
                        (node.op == Op::Add || node.op == Op::MultiplyAdd);
    set(node.result, is_sum ? counts_[node.arguments.at(node.op == Op::Add ? 0 : 2).id] + 1 : 0);
  }
  void step(const ir::Blend& node) {
    set(node.result, std::max(counts_[node.active.id], counts_[node.inactive.id]));
  }
  void step(const ir::If& node) {
    run(node.then);
    run(node.otherwise);
  }
  // Every pass after the first adds as much as the second does.
  void step(const ir::Loop& node) {
    const double passes = node.count.reg.id < 0 ? static_cast<double>(node.count.constant) : 1e18;
    if (passes >= 1) run(node.body);
    if (passes < 2) return;
    const std::ptrdiff_t start = std::ssize(replaced_);
    run(node.body);
    std::map<int, double> before;
    for (auto at = replaced_.begin() + start; at != replaced_.end(); ++at) before.insert(*at);
    for (const auto& [id, count] : before) set({id}, counts_[id] + ((counts_[id] - count) * (passes - 2)));
  }

  const ir::Function& function_;
  std::vector<double> counts_;
  std::vector<std::pair<int, double>> replaced_;  // Each register that was set, and its count until then.
  double most_ = 0;
};

double additions_in_registers(const Schedule& schedule) {
  double most = 0;
  for (const ir::Function& function : lower(schedule).main.functions)
    most = std::max(most, AdditionCounter(function).most());
  return most;
}

// Each part of a split adds once to the output or its buffer. `parts` is how many the loops around make.
double additions_in_memory(const ImplData& impl, double parts = 1) {
  const Operation& operation = *impl.spec.operation;
  if (!impl.spec.is_compose() && impl.spec.is_in_registers(operation.input_count)) return 0;
  double inner_parts = parts;
  if (const auto* loop = std::get_if<Loop>(&impl.node); loop && operation.is_reduction(loop->cuts[0].index))
    inner_parts = loop->action.is_parallel ? 1 : parts * static_cast<double>(tile_count(*loop));
  if (const auto* move = std::get_if<Move>(&impl.node); move && move->action.operand >= operation.input_count)
    inner_parts = 1;
  double most = parts;
  for (int child = 0; child < std::ssize(impl.children); ++child) {
    const bool is_helper = child >= scheduled_child_count(impl);
    most = std::max(most, additions_in_memory(*impl.children[child], is_helper ? 1 : inner_parts));
  }
  return most;
}

Schedule sum_to_schedule(const std::string& source, Isa isa = Isa::Avx2, int threads = 1) {
  return unscheduled(KirProgram(source).elaborate(), typical_target(isa), threads);
}

std::string random_long_sum(Random& random) {
  const auto up_to = [&](double bits) { return std::llround(std::exp2(bits * random.fraction())); };
  const i64 length = random.chance(0.3) ? (i64{4096} << random.between(0, 16)) + random.between(-1, 1)
                                        : 2048 * up_to(random.pick({4, 12, 24}));
  const i64 inner = std::min<i64>(up_to(random.pick({4, 14})), length);
  const char* program = random.pick({
      "input x: {0}[M, K]\noutput y[m] = sum[k](x[m, k])",
      "input x: {0}[K, N]\noutput y[n] = sqrt(sum[k](x[k, n] ** 2))",
      "input x: {0}[A, M, B]\noutput y[m] = sum[a, b](x[a, m, b])",
      "input x: {0}[A, B]\ninput w: {0}[B, A]\noutput y = sum[a, b](x[a, b] * w[b, a])",
      "input x: {0}[M, K]\ninput w: {0}[K, N]\noutput y[m, n] = sum[k](x[m, k] * w[k, n])",
      "input x: {0}[M, K]\nconst w: {0}[N, K]\noutput y[m, n] = relu(sum[k](x[m, k] * w[n, k]))",
      "input x: {0}[M + 2, A]\nconst w: {0}[3, A, N]\noutput y[m<M, n] = sum[r,a](x[m+r, a] * w[r, a, n])",
      "input x: {0}[C]\ninput w: {0}[B]\noutput y[m < M] = sum[b, c, d, e](x[c] * x[d] * x[e] * w[b] + m)",
      "input x: {0}[M, C, C, C]\noutput y[m] = sum[a, b, c](x[m, a, b, c] * x[m, b, c, a] * x[m, c, a, b])",
      "input x: {0}[C] blocked(0, 32)\noutput y = sum[a, b, c, d](x[a] * x[b] * x[c] * x[d])",
      "input x: u8[3 * C]\noutput y[n < N] = sum[a, b]({0}(x[a]) * x[b] * n)",
      "input x: {0}[M, K]\nlet s[m] = sum[k](exp(x[m, k]))\noutput y[m, k] = exp(x[m, k]) / s[m]",
  });
  return fmt::format("size M = {}, N = {}, K = {}, A = {}, B = {}, C = {}\n", up_to(8), up_to(8), length,
                     length / inner, inner, random.between(17, 100)) +
         fmt::format(fmt::runtime(program), random.pick({"f32", "f32", "f64", "f16"}));
}

TEST(LongSums, AreAsWrittenInAHandSchedule) {
  const Schedule start = sum_to_schedule("input x: f32[50000]\noutput y = sum[k](x[k])");
  EXPECT_EQ(additions_in_registers(apply_steps(start, parse_chain("complete()"))), 50000);
  const Schedule in_parts = apply_steps(start, parse_chain("split(10).complete()"));
  EXPECT_LE(additions_in_registers(in_parts), 11);
  EXPECT_EQ(additions_in_memory(*in_parts.root), 5000);
}

TEST(LongSums, AreAddedInBlocksInSearchedAndTunedSchedules) {
  // After its terms, a block's accumulators are combined with each other, and with the earlier blocks' sum.
  constexpr double combining_additions = 6;
  double longest = 0;
  for (u64 seed = first_test_seed(); seed < first_test_seed() + (100 * test_scale()); ++seed) {
    Random random(seed);
    const std::string source = random_long_sum(random);
    const Isa isa = random.pick({Isa::Avx2, Isa::Avx512, Isa::Neon});
    const int threads = random.pick({1, 2, 7});
    for (const Schedule& schedule :
         search_alternatives(sum_to_schedule(source, isa, threads), seed % 10 == 0 ? 4 : 1, all_rules)) {
      const double in_registers = additions_in_registers(schedule);
      const double in_memory = additions_in_memory(*schedule.root);
      EXPECT_LE(std::max(in_registers - combining_additions, in_memory), 4096)
          << in_registers << " in registers; seed " << seed << ", " << name_of(isa) << ", " << threads
          << " threads\n"
          << source << "\n"
          << print_chain(steps_of(schedule));
      longest = std::max(longest, in_registers);
    }
  }
  EXPECT_GT(longest, 2048);
}

}  // namespace
}  // namespace kirsch::core
