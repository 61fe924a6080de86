#pragma once

#include <map>
#include <optional>

#include "graph/graph.h"

namespace kirsch::core {

// The stages of one recurrence, seen along its outermost order.
class Recurrence {
 public:
  explicit Recurrence(std::vector<Stage> stages);

  // Where a tensor that it writes has its steps.
  struct Timeline {
    int dimension = 0;
    i64 shift = 0;
  };
  std::vector<Stage> stages;
  std::map<int, Timeline> timelines;  // By tensor.

  [[nodiscard]] bool is_backward() const { return stages[0].orders[0].is_backward; }
  [[nodiscard]] bool writes(int tensor) const { return timelines.contains(tensor); }
  [[nodiscard]] bool is_nested() const;
  // How many steps ago an element that a stage reads was written, if that is the same for all.
  [[nodiscard]] std::optional<i64> distance_of(const Use& read, const Stage& reader) const;
  // The same for a read of one position after the last step.
  [[nodiscard]] std::optional<i64> distance_from_end(const Use& read, const TensorInfo& tensor) const;
  // Whether all that its stages read of a tensor is a few steps old at most.
  [[nodiscard]] bool is_short_lived(int tensor) const;
  // The points of the largest stage's step.
  [[nodiscard]] i64 step_points() const;

  // Gives a stage an order along `index`, outside any that it has.
  void add(Stage stage, int index, i64 shift, bool is_first);
};

// No more steps of a tensor than this are kept in turn.
constexpr i64 most_kept_steps = 64;

// The dimension in which an index is the whole subscript, but for an offset; or -1.
int dimension_along(const Use& use, int index);

}  // namespace kirsch::core
