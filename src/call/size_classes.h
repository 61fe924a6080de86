#pragma once

#include "driver/source.h"

namespace kirsch::core {

// Once a size has varied, its values share code, in a few classes: 0, 1, up to 8, 32 and 128, and so on by
// eights. Where several vary, their classes multiply, so they are wider: up to 16 and 64, and so on by
// eights. Each of those also takes values a quarter larger, so that sizes which grow together, such as `n`
// and `n + 1`, move on to their next classes together.

// A value's class, as a symbol with no number or name yet.
Symbol class_of(i64 value);

// A program's settings, and the values of the symbols among them.
struct SizeChoice {
  SizeSettings settings;
  Sizes values;
};

// `symbol_for(n)` gives the class of size n, or nothing to leave it fixed.
SizeChoice choose_sizes(std::span<const ProgramSize> sizes,
                        const std::function<std::optional<Symbol>(std::size_t)>& symbol_for);

// The sizes that a kernel has been called at. Safe from any thread.
class SizeHistory {
 public:
  explicit SizeHistory(std::span<const ProgramSize> first);

  // The same sizes always get the same answer, so that a call keeps its code and its bits: it is the oldest
  // that serves them.
  [[nodiscard]] SizeChoice choose(std::span<const ProgramSize> sizes) const;

 private:
  [[nodiscard]] std::vector<bool> varying_among(std::span<const ProgramSize> sizes) const;

  std::vector<std::optional<i64>> first_;
  // These two only grow, under the cache mutex.
  mutable std::vector<std::vector<bool>> varying_;  // Each holds the one before.
  mutable std::vector<SizeSettings> chosen_;
};

}  // namespace kirsch::core
