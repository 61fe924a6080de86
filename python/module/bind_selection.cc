// Sorting and selection, which ONNX models run between their kernels.
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "bindings.h"
#include "gil.h"

namespace kirsch::python {
namespace {

using Position = std::int64_t;
template <class T, std::size_t Rank>
using Dense = nb::ndarray<T, nb::ndim<Rank>, nb::c_contig, nb::device::cpu>;

// NaN is larger than any number, and of equal values the earlier comes first.
template <class T>
auto by_rank(const T* values, bool is_largest_first) {
  return [=](Position a, Position b) {
    const T x = values[is_largest_first ? a : b];
    const T y = values[is_largest_first ? b : a];
    if (x > y || x < y) return x > y;
    const bool is_x_nan = std::isnan(static_cast<double>(x));
    return is_x_nan == std::isnan(static_cast<double>(y)) ? a < b : is_x_nan;
  };
}

// Gives `best` the positions of the first `count` values by rank, in no order. Candidates gather, and are cut
// back from time to time; the last that is kept then turns most others away with one comparison.
template <class T>
void select_best(std::span<const T> values, std::ptrdiff_t count, bool is_largest_first,
                 std::vector<Position>& best) {
  constexpr std::ptrdiff_t least_candidates = 32;
  const std::ptrdiff_t room = std::max(2 * count, least_candidates);
  const auto cut_back = [&] {
    std::ranges::nth_element(best, best.begin() + count - 1, by_rank(values.data(), is_largest_first));
    best.resize(count);
    return values[best.back()];
  };
  best.resize(std::min(room, std::ssize(values)));
  std::iota(best.begin(), best.end(), 0);
  T bar = cut_back();
  for (Position at = room; at < std::ssize(values); ++at) {
    if (is_largest_first ? values[at] <= bar : values[at] >= bar) continue;
    best.push_back(at);
    if (std::ssize(best) == room) bar = cut_back();
  }
  cut_back();
}

template <class T>
void top_positions(const Dense<const T, 2>& rows, const Dense<Position, 2>& top, bool is_largest_first) {
  const std::size_t length = rows.shape(1);
  const auto count = static_cast<std::ptrdiff_t>(top.shape(1));
  if (top.shape(0) != rows.shape(0) || top.shape(1) > length) throw nb::value_error("the shapes do not fit");
  without_gil([&] {
    std::vector<Position> order;
    for (std::size_t row = 0; row < rows.shape(0) && count > 0; ++row) {
      const std::span<const T> values(rows.data() + (row * length), length);
      select_best(values, count, is_largest_first, order);
      std::ranges::sort(order, by_rank(values.data(), is_largest_first));
      std::ranges::copy(order, top.data() + (row * count));
    }
  });
}

// A box is its lowest two coordinates, then its highest two.
float intersection_over_union(const float* a, const float* b) {
  const float height = std::min(a[2], b[2]) - std::max(a[0], b[0]);
  const float width = std::min(a[3], b[3]) - std::max(a[1], b[1]);
  if (height <= 0 || width <= 0) return 0;
  const auto area_of = [](const float* box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  return height * width / (area_of(a) + area_of(b) - (height * width));
}

struct Suppression {
  std::size_t most_boxes;
  float most_overlap;
  std::optional<float> least_score;  // A box needs more.
};

std::vector<Position> surviving_boxes(const float* boxes, std::span<const float> scores, Suppression limits) {
  std::vector<Position> candidates;
  for (Position box = 0; box < std::ssize(scores); ++box) {
    if (!limits.least_score || scores[box] > *limits.least_score) candidates.push_back(box);
  }
  std::ranges::sort(candidates, by_rank(scores.data(), true));
  std::vector<Position> kept;
  for (const Position box : candidates) {
    if (kept.size() == limits.most_boxes) break;
    const auto overlaps = [&](Position other) {
      return intersection_over_union(boxes + (4 * box), boxes + (4 * other)) > limits.most_overlap;
    };
    if (std::ranges::none_of(kept, overlaps)) kept.push_back(box);
  }
  return kept;
}

// The batch, the class and the number of each box that survives.
std::vector<Position> suppress_overlaps(const Dense<const float, 3>& boxes,
                                        const Dense<const float, 3>& scores, std::size_t most_boxes,
                                        float most_overlap, std::optional<float> least_score) {
  const std::size_t count = scores.shape(2);
  if (boxes.shape(0) != scores.shape(0) || boxes.shape(1) != count || boxes.shape(2) != 4)
    throw nb::value_error("the shapes do not fit");
  return without_gil([&] {
    std::vector<Position> selected;
    for (std::size_t row = 0; row < scores.shape(0) * scores.shape(1); ++row) {
      const auto batch = static_cast<Position>(row / scores.shape(1));
      for (const Position box :
           surviving_boxes(boxes.data() + (batch * count * 4), {scores.data() + (row * count), count},
                           {most_boxes, most_overlap, least_score}))
        selected.insert(selected.end(), {batch, static_cast<Position>(row % scores.shape(1)), box});
    }
    return selected;
  });
}

template <class... Types>
void bind_top_positions(nb::module_& module) {
  (module.def("top_positions", top_positions<Types>, nb::arg().noconvert(), nb::arg().noconvert(), nb::arg()),
   ...);
}

}  // namespace

void bind_selection(nb::module_& module) {
  bind_top_positions<float, double, std::int64_t, std::uint64_t>(module);
  module.def("suppress_overlaps", suppress_overlaps, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg().none());
}

}  // namespace kirsch::python
