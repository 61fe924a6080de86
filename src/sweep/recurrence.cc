#include "sweep/recurrence.h"

#include <algorithm>

namespace kirsch::core {

Recurrence::Recurrence(std::vector<Stage> members) : stages(std::move(members)) {
  for (const Stage& stage : stages) {
    for (const Use& output : stage.outputs)
      timelines[output.tensor] = {dimension_along(output, stage.orders[0].index), stage.orders[0].shift};
  }
}

bool Recurrence::is_nested() const {
  return std::ranges::any_of(stages, [](const Stage& stage) { return stage.orders.size() > 1; });
}

std::optional<i64> Recurrence::distance_of(const Use& read, const Stage& reader) const {
  const auto [dimension, shift] = timelines.at(read.tensor);
  const Access& access = read.accesses[dimension];
  if (dimension_along(read, reader.orders[0].index) != dimension || !access.offset.is_fixed())
    return std::nullopt;
  return (reader.orders[0].shift - access.offset.fixed() - shift) * (is_backward() ? -1 : 1);
}

std::optional<i64> Recurrence::distance_from_end(const Use& read, const TensorInfo& tensor) const {
  const int dimension = timelines.at(read.tensor).dimension;
  const Access& access = read.accesses[dimension];
  const Size distance = is_backward() ? access.offset : tensor.shape[dimension] - 1 - access.offset;
  if (!access.terms.empty() || access.reach != 0 || !distance.is_fixed() ||
      distance.fixed() >= most_kept_steps)
    return std::nullopt;
  return distance.fixed();
}

bool Recurrence::is_short_lived(int tensor) const {
  return std::ranges::all_of(stages, [&](const Stage& stage) {
    return std::ranges::all_of(stage.inputs, [&](const Use& read) {
      return read.tensor != tensor || distance_of(read, stage).value_or(most_kept_steps) < most_kept_steps;
    });
  });
}

i64 Recurrence::step_points() const {
  i64 most = 0;
  for (const Stage& stage : stages) {
    Shape extents = extents_of(stage.indices);
    extents[stage.orders[0].index] = 1;
    most = std::max(most, typical_count(extents));
  }
  return most;
}

void Recurrence::add(Stage stage, int index, i64 shift, bool is_first) {
  stage.orders.insert(stage.orders.begin(), {stages[0].orders[0].recurrence, index, is_backward(), shift});
  for (const Use& output : stage.outputs) timelines[output.tensor] = {dimension_along(output, index), shift};
  stages.insert(is_first ? stages.begin() : stages.end(), std::move(stage));
}

int dimension_along(const Use& use, int index) {
  const auto is_along = [&](const Access& access) {
    return access.terms == SmallVector<Term, 2>{{index, 1}} && access.reach == 0;
  };
  const auto found = std::ranges::find_if(use.accesses, is_along);
  return found == use.accesses.end() ? -1 : static_cast<int>(found - use.accesses.begin());
}

}  // namespace kirsch::core
