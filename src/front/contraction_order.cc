#include "front/contraction_order.h"

#include <bit>
#include <cmath>
#include <numeric>
#include <tuple>

namespace kirsch::core {
namespace {

// The exact search takes 3^n steps.
constexpr std::size_t most_operands_searched = 9;
// How many tensors the greedy search looks at for each step.
constexpr std::size_t greedy_window = 48;
// Storing an element and loading it again takes about as long as this many multiply-adds.
constexpr double element_cost = 16;
// An einsum with no more multiplications than this is quickest as one loop nest.
constexpr double most_work_in_one_step = 1024;

class ContractionPlanner {
 public:
  ContractionPlanner(const std::vector<LabelSet>& operands, LabelSet output, const Sizes& label_sizes)
      : labels_(operands), output_(output), sizes_(label_sizes), live_(operands.size()) {
    std::iota(live_.begin(), live_.end(), 0);
  }

  std::vector<Contraction> plan() && {
    const LabelSet all = std::reduce(labels_.begin(), labels_.end(), output_, std::bit_or());
    // An empty sum is 0 even beside an infinity, so it is never taken apart.
    if (live_.size() == 1 || volume(all) * static_cast<double>(live_.size()) <= most_work_in_one_step) {
      return {{live_, output_}};
    }
    sum_lone_labels();
    while (live_.size() > most_operands_searched) contract_greedily();
    contract_exactly();
    return std::move(steps_);
  }

 private:
  // The labels by how many of the live tensors have them. Those of the output count as had by all.
  struct Sharing {
    LabelSet more_than_one = 0;
    LabelSet more_than_two = 0;
  };

  [[nodiscard]] double volume(LabelSet set) const {
    double product = 1;
    for (; set != 0; set &= set - 1) product *= static_cast<double>(sizes_[std::countr_zero(set)]);
    return product;
  }

  [[nodiscard]] Sharing sharing() const {
    Sharing shared{output_, output_};
    LabelSet seen = 0;
    for (const int tensor : live_) {
      shared.more_than_two |= shared.more_than_one & labels_[tensor];
      shared.more_than_one |= seen & labels_[tensor];
      seen |= labels_[tensor];
    }
    return shared;
  }

  int add_step(std::vector<int> factors, LabelSet result) {
    steps_.push_back({std::move(factors), result});
    labels_.push_back(result);
    return static_cast<int>(labels_.size()) - 1;
  }

  // A label that only one operand has is summed before that meets any other.
  void sum_lone_labels() {
    const LabelSet shared = sharing().more_than_one;
    for (int& tensor : live_) {
      if (volume(labels_[tensor] & ~shared) > 1) tensor = add_step({tensor}, labels_[tensor] & shared);
    }
  }

  // Joins the pair that frees the most memory; outer products come last.
  void contract_greedily() {
    const Sharing shared = sharing();
    const auto result_of = [&](LabelSet a, LabelSet b) {
      return ((a ^ b) & shared.more_than_one) | (a & b & shared.more_than_two);
    };
    std::tuple<bool, double, std::size_t, std::size_t> best{true, HUGE_VAL, 0, 1};
    for (std::size_t second = 1; second < std::min(live_.size(), greedy_window); ++second) {
      for (std::size_t first = 0; first < second; ++first) {
        const LabelSet a = labels_[live_[first]];
        const LabelSet b = labels_[live_[second]];
        best = std::min(best, {(a & b) == 0, volume(result_of(a, b)) - volume(a) - volume(b), first, second});
      }
    }
    const auto [is_outer, growth, first, second] = best;
    live_[first] =
        add_step({live_[first], live_[second]}, result_of(labels_[live_[first]], labels_[live_[second]]));
    live_.erase(live_.begin() + static_cast<std::ptrdiff_t>(second));
  }

  // The cheapest way to join a subset of the live tensors.
  struct Subset {
    LabelSet labels = 0;  // All that they have,
    LabelSet result = 0;  // and those that are needed elsewhere.
    double cost = 0;
    std::size_t first_part = 0;
  };

  void contract_exactly() {
    const std::size_t all = (std::size_t{1} << live_.size()) - 1;
    std::vector<Subset> subsets(all + 1);
    for (std::size_t set = 1; set <= all; ++set) {
      subsets[set].labels = subsets[set & (set - 1)].labels | labels_[live_[std::countr_zero(set)]];
    }
    for (std::size_t set = 1; set <= all; ++set) {
      Subset& subset = subsets[set];
      subset.result = subset.labels & (output_ | subsets[all ^ set].labels);
      const double storing = element_cost * volume(subset.result);
      // The part with the highest tensor is second, so each way to cut the set is tried once.
      const std::size_t lower = set ^ std::bit_floor(set);
      for (std::size_t part = lower; part != 0; part = (part - 1) & lower) {
        const Subset& a = subsets[part];
        const Subset& b = subsets[set ^ part];
        const double cost = a.cost + b.cost + volume(a.result | b.result) + storing;
        if (subset.first_part != 0 && cost >= subset.cost) continue;
        subset.cost = cost;
        subset.first_part = part;
      }
    }
    add_steps_of(subsets, all);
  }

  int add_steps_of(const std::vector<Subset>& subsets, std::size_t set) {
    if (std::has_single_bit(set)) return live_[std::countr_zero(set)];
    const int first = add_steps_of(subsets, subsets[set].first_part);
    const int second = add_steps_of(subsets, set ^ subsets[set].first_part);
    return add_step({first, second}, subsets[set].result);
  }

  std::vector<LabelSet> labels_;  // Of each operand and each step's result.
  LabelSet output_;
  const Sizes& sizes_;
  std::vector<int> live_;  // The tensors that no step has used yet.
  std::vector<Contraction> steps_;
};

}  // namespace

std::vector<Contraction> order_contractions(const std::vector<LabelSet>& operands, LabelSet output,
                                            const Sizes& label_sizes) {
  return ContractionPlanner(operands, output, label_sizes).plan();
}

Labels order_intermediate(LabelSet own, const Labels& consumer) {
  Labels order;
  LabelSet summed = own;
  std::optional<std::size_t> summed_at;
  for (const int label : consumer) {
    if (label >= 0 && ((own >> label) & 1) != 0) {
      summed &= ~(LabelSet{1} << label);
      order.push_back(label);
    } else {
      summed_at = order.size();
    }
  }
  auto at = static_cast<std::ptrdiff_t>(summed_at.value_or(order.empty() ? 0 : order.size() - 1));
  for (; summed != 0; summed &= summed - 1) order.insert(order.begin() + at++, std::countr_zero(summed));
  return order;
}

}  // namespace kirsch::core
