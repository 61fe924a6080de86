#include "cost/pricer.h"

#include <cmath>

#include "impl/runnable.h"

namespace kirsch::core {

const Pricer::Priced& Pricer::price(const Impl& impl, const Residences& residences) {
  const auto [entry, is_new] = known_[impl].try_emplace(residences);
  Priced& priced = entry->second;
  if (!is_new || std::holds_alternative<Hole>(impl->node)) return priced;
  const Expansion expansion = expansion_of(*impl, model_.target());
  std::vector<Residences> inner(impl->children.size());
  const double own = model_.settle(impl->spec, residences, expansion, inner);
  const Loop* loop = std::get_if<Loop>(&impl->node);
  std::vector<Cost> costs;
  for (int child = 0; child < std::ssize(impl->children); ++child) {
    const double count = expansion.children[child].count;
    priced.counts.push_back(loop != nullptr && child < body_count(*loop) ? count / loop->threads : count);
    priced.children.push_back(&price(impl->children[child], inner[child]));
    costs.push_back(count == 0 ? Cost{} : priced.children.back()->cost);
  }
  priced.cost = model_.combine(impl->spec, residences, expansion, own, costs);
  return priced;
}

const Pricer::Priced& Pricer::price(const Schedule& schedule) {
  return price(runnable(schedule), model_.first_residences(schedule));
}

i64 rounded_cost(double value) {
  if (value >= 9e18) refuse("the cost, about {:.3g}, overflows 64 bits", value);
  return std::llround(value);
}

}  // namespace kirsch::core
