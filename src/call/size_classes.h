#pragma once

#include "driver/source.h"

namespace kirsch::core {

// Once a size has varied, its values share code, in a few classes: 0, 1, up to 8, up to 64, and so on by
// eights.

// A value's class, as a symbol with no number or name yet.
Symbol class_of(i64 value);

// The sizes that a kernel has been called at. Safe from any thread.
class SizeHistory {
 public:
  explicit SizeHistory(std::span<const ProgramSize> first);

  // Which of these sizes count as varying. The same sizes always get the same answer, so that a call keeps
  // its code and its bits: the first set that has served, and that holds all that differ from the first
  // call's.
  [[nodiscard]] std::vector<bool> varying_among(std::span<const ProgramSize> sizes) const;

 private:
  std::vector<std::optional<i64>> first_;
  mutable std::vector<std::vector<bool>> served_;  // Each holds the one before. Under the cache mutex.
};

// A program's settings, and the values of the symbols among them.
struct SizeChoice {
  SizeSettings settings;
  Sizes values;
};

// `symbol_for(n)` gives the class of size n, or nothing to leave it fixed.
SizeChoice choose_sizes(std::span<const ProgramSize> sizes,
                        const std::function<std::optional<Symbol>(std::size_t)>& symbol_for);

}  // namespace kirsch::core
