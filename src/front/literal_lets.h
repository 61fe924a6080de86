#pragma once

#include <map>
#include <set>
#include <string_view>

#include "front/value.h"

namespace kirsch::core {

// A `let` of literals and indices is an f32, but has full precision beside an f64. Only its readers can tell
// which it needs. So a program is elaborated with all of them stored as f32, and if an f64 meets any, once
// more with those stored as f64. Tensors go by their numbers in the Graph.
class LiteralLets {
 public:
  using Names = std::set<std::string_view>;
  explicit LiteralLets(Names stored_as_f64 = {}) : in_f64_(std::move(stored_as_f64)) {}

  [[nodiscard]] bool contains(int tensor) const { return lets_.contains(tensor); }
  // Those given to the constructor, and all that an f64 has met since.
  [[nodiscard]] const Names& in_f64() const { return in_f64_; }

  // The tensor is such a `let`, or a plane of one, whose value has these nodes.
  void add(int tensor, std::string_view name, Definition& statement, std::span<const NodeId> value);
  // An f64 has met this value.
  void widen(Definition& statement, NodeId value);

 private:
  struct Let {
    std::string_view name;
    std::vector<int> sources;
  };
  [[nodiscard]] std::vector<int> lets_under(Definition& statement, std::span<const NodeId> value) const;

  std::map<int, Let> lets_;
  Names in_f64_;
};

}  // namespace kirsch::core
