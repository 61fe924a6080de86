#pragma once

#include <set>

#include "impl/schedule.h"

namespace kirsch::core {

// Finds out, by searching again, whether a program would be faster with some tensors in the other order.
class LayoutAdviser {
 public:
  explicit LayoutAdviser(const Schedule& schedule) : schedule_(schedule) {}

  // A sentence, if that pays for those of these tensors whose layouts callers choose. Each set is tried once.
  std::string advice_for(const std::vector<std::string>& tensors);

 private:
  [[nodiscard]] double searched_cycles(Graph graph) const;

  const Schedule& schedule_;
  std::set<std::vector<std::string>> tried_;
  std::optional<double> cycles_;  // Of the program as it is.
};

}  // namespace kirsch::core
