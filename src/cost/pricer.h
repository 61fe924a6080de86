#pragma once

#include <unordered_map>

#include "cost/model.h"

namespace kirsch::core {

// The costs of finished Impls, by the same steps that the search takes. It checks no limit.
class Pricer {
 public:
  explicit Pricer(CostModel& model) : model_(model) {}

  struct Priced {
    Cost cost;
    std::vector<double> counts;  // How often each child is charged.
  };
  const Priced& price(const Impl& impl);

 private:
  CostModel& model_;
  std::unordered_map<u64, Priced> known_;
};

// A cost as users see it: a whole number of 64 bits.
i64 rounded_cost(double value);

}  // namespace kirsch::core
