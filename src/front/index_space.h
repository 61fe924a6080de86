#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/access.h"
#include "graph/range.h"

namespace kirsch::core {

// The indices of one statement. To make `i // 8` and `i % 8` affine, `i` is split in two, and stands for
// 8 * i_hi + i_lo from then on. Accesses made before a split stay valid; `resolve` brings one up to date.
class IndexSpace {
 public:
  struct Division {
    Access quotient;
    Access remainder;
  };

  // Refuses an index past the limit.
  int add(std::string name, Size size);
  [[nodiscard]] std::size_t count() const { return indices_.size(); }
  [[nodiscard]] const std::string& name(int index) const { return indices_[index].name; }
  [[nodiscard]] Size size(int index) const { return indices_[index].size; }
  // `wanted`, with underscores after it if an index has that name.
  [[nodiscard]] std::string unused_name(std::string wanted) const;
  // Forbids splitting an index that is still whole.
  void keep_whole(int index) { indices_[index].may_split = false; }

  // In terms of the indices that are not split.
  [[nodiscard]] Access resolve(const Access& access) const;
  // The indices that are not split: the parts of each added one in turn, the most significant first.
  [[nodiscard]] std::vector<int> leaves() const;

  // An empty index counts as having one value.
  // A run-time size with no bound is taken to stay within `assumed_bound`, so that 32-bit lanes can hold it.
  [[nodiscard]] Range range_of(const Access& access) const;
  // Whether the values are sure to fit in 64 bits. This assumes nothing that a tensor in memory could break.
  [[nodiscard]] bool fits_64_bits(const Access& access) const;
  // The run-time sizes that `range_of` has assumed a bound for.
  [[nodiscard]] const std::vector<Symbol>& assumed() const { return assumed_; }
  static i64 assumed_bound(const Symbol& symbol);

  // The run-time sizes that an access's values depend on.
  [[nodiscard]] SymbolSet symbols_of(const Access& access) const;
  [[nodiscard]] Ends ends_of(const Access& access) const;
  [[nodiscard]] bool has_empty_index(const Access& access) const;

  // `access // divisor` and `access % divisor`, if splitting indices can make them affine.
  std::optional<Division> divide(const Access& access, Size divisor);

 private:
  struct Index {
    std::string name;
    Size size = 0;
    bool may_split = true;
    bool is_part = false;
    int high = -1;  // With the low part just after it.
  };

  void append_leaves(int index, i64 coefficient, std::vector<Term>& terms) const;
  [[nodiscard]] i64 low_size_for(Term term, i64 divisor) const;
  [[nodiscard]] Range range_within(const Access& access,
                                   const std::function<i64(const Symbol&)>& bound) const;
  std::optional<Division> divide_by_splitting(const Access& access, i64 divisor);
  void split(int index, i64 low_size);

  std::vector<Index> indices_;
  int leaf_count_ = 0;
  mutable std::vector<Symbol> assumed_;
};

}  // namespace kirsch::core
