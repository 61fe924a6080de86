#include <gmock/gmock.h>

#include "schedule/machine.h"
#include "search/engine.h"
#include "support/scheduled.h"

namespace kirsch::core {
namespace {

// The toy model, with a bound that is too high.
class BoastingModel final : public CostModel {
 public:
  explicit BoastingModel(const Target& target) : CostModel(target), toy_(make_cost_model(target)) {}

  [[nodiscard]] Residences first_residences(const Schedule& /*schedule*/) const override { return {}; }
  double settle(const Spec& spec, const Residences& residences, const Expansion& expansion,
                std::span<Residences> inner) override {
    return toy_->settle(spec, residences, expansion, inner);
  }
  double lower_bound(const Spec& spec, const Residences& residences,
                     const Commitments& commitments) override {
    return 3 * toy_->lower_bound(spec, residences, commitments);
  }
  [[nodiscard]] bool is_additive(const Spec& /*spec*/, const Expansion& /*expansion*/) const override {
    return true;
  }

 private:
  void price_work(const Spec& /*spec*/, const Residences& /*residences*/, const Expansion& /*expansion*/,
                  std::span<const Cost> /*children*/, Cost& /*cost*/) override {}

  std::unique_ptr<CostModel> toy_;
};

TEST(Engine, NoticesAFalseBoundAndStillFindsTheBest) {
  const Schedule start = scheduled(matmul_source(8, 4, 8), "", toy_target());
  const auto best_with = [&](SearchOptions::Pruning pruning) {
    const SearchOptions options{.pruning = pruning};
    BoastingModel model(*start.target);
    return Engine(model, *make_search_space(*start.target, options), options)
        .build({start.root->spec, {}, {128}, {}}, {});
  };
  EXPECT_THAT([&] { best_with(SearchOptions::Pruning::Strict); },
              testing::ThrowsMessage<std::logic_error>(testing::HasSubstr("below its bound")));
  EXPECT_TRUE(SameImpl()(best_with(SearchOptions::Pruning::On), search(start).root));
}

TEST(Memo, KeepsOperationsApartThatShareAKey) {
  const auto state_of = [](i64 factor) {
    return State{scheduled(fmt::format("input x: f32[8]\noutput y[i] = x[i] * {}", factor), "").root->spec};
  };
  Memo memo;
  const auto entry_of = [&](const State& state, u64 key) {
    return &memo.open(state, memo.find(state, key, [] { return 0.0; }));
  };
  const State first = state_of(2);
  const State second = state_of(3);
  const std::pair entries(entry_of(first, 7), entry_of(second, 7));
  EXPECT_NE(entries.first, entries.second);
  for (u64 key = 8; key < 2000; ++key) entry_of(first, key);
  EXPECT_EQ(std::pair(entry_of(first, 7), entry_of(second, 7)), entries);
}

}  // namespace
}  // namespace kirsch::core
