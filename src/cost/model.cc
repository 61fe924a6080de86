#include "cost/model.h"

namespace kirsch::core {
namespace {

// The children that share the threads, and the tiles that the slowest thread gets.
struct Concurrency {
  std::size_t bodies = 0;
  double rounds = 0;
};

Concurrency concurrency_of(const Expansion& expansion) {
  const auto* loop = std::get_if<Loop>(&expansion.node);
  if (loop == nullptr || loop->threads == 1) return {};
  return {static_cast<std::size_t>(body_count(*loop)), loop->rounds};
}

double total_without(const Expansion& expansion, std::span<const double> values, Concurrency shared,
                     std::size_t first, std::size_t skipped) {
  double slowest = 0;
  double total = 0;
  for (std::size_t child = first; child < values.size(); ++child) {
    if (child == skipped || expansion.children[child].count == 0) continue;
    if (child < shared.bodies) {
      slowest = std::max(slowest, values[child]);
    } else {
      total += expansion.children[child].count * values[child];
    }
  }
  return total + (shared.rounds * slowest);
}

}  // namespace

double children_total(const Expansion& expansion, std::span<const double> values) {
  return total_without(expansion, values, concurrency_of(expansion), 0, values.size());
}

double child_budget(const Expansion& expansion, std::span<const double> values, std::size_t child,
                    double budget) {
  const Concurrency shared = concurrency_of(expansion);
  if (budget == infinite_cost || expansion.children[child].count == 0) return infinite_cost;
  if (child < shared.bodies)
    return (budget - total_without(expansion, values, shared, shared.bodies, child)) / shared.rounds;
  return (budget - total_without(expansion, values, shared, 0, child)) / expansion.children[child].count;
}

void amounts_held(const ImplNode& node, std::span<Amounts> held) {
  std::ranges::fill(held, Amounts{});
  if (const auto* move = std::get_if<Move>(&node)) {
    for (Amounts& amounts : held) amounts.at(move->action.level) = move->amount;
  } else if (const auto* pipeline = std::get_if<Pipeline>(&node)) {
    for (const Buffer& buffer : pipeline->buffers) {
      held[buffer.first_stage].at(buffer.level) += buffer.amount;
      if (buffer.last_stage + 1 < std::ssize(held))
        held[buffer.last_stage + 1].at(buffer.level) -= buffer.amount;
    }
    for (std::size_t stage = 1; stage < held.size(); ++stage) {
      for (int level = 0; level < max_levels; ++level) held[stage].at(level) += held[stage - 1].at(level);
    }
  }
}

Cost CostModel::combine(const Spec& spec, const Residences& residences, const Expansion& expansion,
                        double own, std::span<const Cost> children) {
  Cost cost;
  SmallVector<Amounts, 4> held(children.size(), Amounts{});
  amounts_held(expansion.node, {held.data(), held.size()});
  SmallVector<double, 8> values;
  for (std::size_t child = 0; child < children.size(); ++child) {
    values.push_back(children[child].value);
    cost.nodes = std::min(cost.nodes + children[child].nodes, i64{1} << 60);
    for (int level = 0; level < max_levels; ++level) {
      const i64 amount = std::min(held[child].at(level), i64{1} << 61) + children[child].peak.at(level);
      cost.peak.at(level) = std::clamp(amount, cost.peak.at(level), i64{1} << 61);
    }
  }
  if (const auto* loop = std::get_if<Loop>(&expansion.node);
      loop != nullptr && loop->partial_result_bytes != 0 && target_.abilities().schedules_copies) {
    cost.peak.at(target_.last_level()) += typical_extent(loop->partial_result_bytes) * tile_count(*loop);
  }
  if (is_additive(spec, expansion)) {
    cost.value = own + children_total(expansion, {values.data(), values.size()});
  } else {
    price_work(spec, residences, expansion, children, cost);
  }
  return cost;
}

}  // namespace kirsch::core
