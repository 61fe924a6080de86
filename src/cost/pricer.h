#pragma once

#include <map>

#include "cost/model.h"

namespace kirsch::core {

// The costs of Impls, by the same steps that the search takes. It checks no limit, and a hole costs nothing.
class Pricer {
 public:
  explicit Pricer(CostModel& model) : model_(model) {}

  struct Priced {
    Cost cost;
    std::vector<const Priced*> children;
    std::vector<double> counts;  // How often each child is charged.

    [[nodiscard]] double charged(int child) const {
      return counts[child] == 0 ? 0 : counts[child] * children[child]->cost.value;
    }
  };
  // Results last as long as the Pricer.
  const Priced& price(const Impl& impl, const Residences& residences);
  // That of the schedule's runnable Impl.
  const Priced& price(const Schedule& schedule);

 private:
  CostModel& model_;
  ImplMap<std::map<Residences, Priced>> known_;
};

// A cost as users see it: a whole number of 64 bits.
i64 rounded_cost(double value);

}  // namespace kirsch::core
