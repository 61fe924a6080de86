#include "cost/pricer.h"

#include <cmath>

namespace kirsch::core {

const Pricer::Priced& Pricer::price(const Impl& impl) {
  if (const auto found = known_.find(impl->hash); found != known_.end()) return found->second;
  Expansion expansion;
  expand(impl->spec, action_of(impl->node), model_.target(), expansion);
  const double own = model_.settle(impl->spec, expansion);
  Priced priced;
  std::vector<Cost> children;
  for (std::size_t child = 0; child < impl->children.size(); ++child) {
    const Loop* loop = std::get_if<Loop>(&impl->node);
    const double count = expansion.children[child].count;
    const bool is_shared = loop != nullptr && loop->tasks > 1 && static_cast<int>(child) < body_count(*loop);
    priced.counts.push_back(is_shared ? count / loop->tasks : count);
    children.push_back(count == 0 ? Cost{} : price(impl->children[child]).cost);
  }
  priced.cost = model_.combine(impl->spec, expansion, own, children);
  return known_[impl->hash] = std::move(priced);
}

i64 rounded_cost(double value) {
  if (value >= 9e18) refuse("the cost, about {:.3g}, overflows 64 bits", value);
  return std::llround(value);
}

}  // namespace kirsch::core
