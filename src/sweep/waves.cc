// Each stage of each step lags the one before it by the radius, along each axis. So what it reads has been
// written, and what it overwrites has been read, if that holds when whole steps run in order.
#include "sweep/waves.h"

#include "graph/passes/stage_facts.h"
#include "sweep/accumulation.h"
#include "sweep/regions.h"

namespace kirsch::core {
namespace {

constexpr i64 most_radius = 16;

int row_dimension_of(const Recurrence& recurrence, int tensor, const std::vector<TensorInfo>& tensors,
                     Across across) {
  int skipped = across == Across::Rows ? 0 : 1;
  for (int d = 0; d < std::ssize(tensors[tensor].shape); ++d) {
    if (d != recurrence.timelines.at(tensor).dimension && tensors[tensor].shape[d] != 1 && skipped-- == 0)
      return d;
  }
  return -1;
}

// The least distance that the region is sure to keep its reads within.
std::optional<i64> radius_in(const Region& region, const Access& read, int row) {
  const Access distance = add_scaled(read, Access::of_index(row), -1);
  const Constraints constraints = region.constraints();
  for (i64 radius = 0; radius <= most_radius && read.reach == 0; ++radius) {
    const Access limit{.offset = radius};
    if (constraints.implies(margin_between(distance, limit)) &&
        constraints.implies(add_scaled(limit, distance, 1)))
      return radius;
  }
  return std::nullopt;
}

class WavePlanner {
 public:
  WavePlanner(const Recurrence& recurrence, std::span<const Rows> axes, Ends steps, Waves waves,
              Itinerary& itinerary)
      : recurrence_(recurrence),
        axes_(axes),
        rows_(axes[0]),
        steps_(steps),
        waves_(waves),
        itinerary_(itinerary),
        most_lag_(waves.steps * std::ssize(recurrence.stages) * rows_.radius),
        strip_(round_up(waves.strip, axes.back().unit)) {
    waves_.rows = round_up(waves.rows, rows_.unit);
    most_rows_ = waves.tasks == 1 ? waves_.rows : std::max(waves_.rows, 2 * most_lag_);
  }

  Leg run(const WavePartMaker& make_part) {
    position_ = itinerary_.new_symbol(
        {.typical = (steps_.first + steps_.last).typical() / 2,
         .least = steps_.first.least(),
         .most = std::max(steps_.last.most(), steps_.first.least()),
         .name = recurrence_.stages[0].indices[recurrence_.stages[0].orders[0].index].name});
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
      const Size units = ceil_div(axes_[axis].extent, axes_[axis].unit);
      const i64 typical = std::min(axis == 0 ? waves_.rows : strip_, axes_[axis].extent.typical());
      spans_.push_back({0,
                        itinerary_.new_symbol(
                            {.typical = units.typical() / 2, .most = std::max<i64>((units - 1).most(), 0)}),
                        itinerary_.new_symbol({.typical = typical, .least = 1, .most = most_along(axis)})});
    }
    for (int stage = 0; stage < std::ssize(recurrence_.stages); ++stage) {
      std::vector<WaveSpan> spans;
      for (std::size_t axis = 0; axis < axes_.size(); ++axis)
        spans.push_back(
            {axes_[axis].indices[stage], spans_[axis].first * axes_[axis].unit, spans_[axis].count});
      parts_.push_back(make_part(stage, position_, spans));
    }

    Leg block = itinerary_.new_loop(ceil_div(steps_.extent(), waves_.steps), "block");
    // The bands reach past the rows, so that they narrow only where they meet.
    const Size band =
        maximum(round_up(ceil_div(rows_.extent + (2 * most_lag_), waves_.tasks), rows_.unit), 2 * most_lag_);
    {
      const Itinerary::Scope scope(itinerary_);
      Leg task = new_tasks(waves_.tasks, itinerary_);
      const Size start = waves_.tasks == 1 ? 0 : (task.turn * band) - most_lag_;
      Leg strip = new_strips();
      Leg wave = itinerary_.new_loop(
          ceil_div(waves_.tasks == 1 ? rows_.extent + most_lag_ : band, waves_.rows), "wave");
      const Size front = start + (wave.turn * waves_.rows);
      Leg steps = steps_of(block.turn, strip.turn, [&](Size lag) {
        if (waves_.tasks == 1) return Interval{{front - lag}, {front + waves_.rows - lag}};
        return Interval{{front - lag, start + lag}, {front + waves_.rows - lag, start + band - lag}};
      });
      block.legs.push_back(nested({std::move(task), std::move(strip), std::move(wave), std::move(steps)}));
    }
    if (waves_.tasks > 1 && most_lag_ > 0) {
      Leg task = new_tasks(waves_.tasks - 1, itinerary_);
      const Size seam = ((task.turn + 1) * band) - most_lag_;
      Leg strip = new_strips();
      Leg steps =
          steps_of(block.turn, strip.turn, [&](Size lag) { return Interval{{seam - lag}, {seam + lag}}; });
      block.legs.push_back(nested({std::move(task), std::move(strip), std::move(steps)}));
    }
    return block;
  }

 private:
  [[nodiscard]] i64 most_along(std::size_t axis) const { return axis == 0 ? most_rows_ : strip_; }

  Leg new_strips() {
    if (axes_.size() == 1) return {};
    const i64 lag = waves_.steps * std::ssize(recurrence_.stages) * axes_[1].radius;
    return itinerary_.new_loop(ceil_div(axes_[1].extent + lag, strip_), "strip");
  }

  // One block's steps, in which each stage takes the rows that `rows_at` gives for its lag.
  Leg steps_of(Size block, Size strip, const std::function<Interval(Size)>& rows_at) {
    const Itinerary::Scope scope(itinerary_);
    const Size done = block * waves_.steps;
    Leg step = itinerary_.new_loop(minimum(steps_.extent() - done, waves_.steps), "step");
    const Size position =
        recurrence_.is_backward() ? steps_.last - done - step.turn : steps_.first + done + step.turn;
    step.settings.push_back({position_, position, position_.most()});
    for (int stage = 0; stage < std::ssize(parts_); ++stage) {
      if (parts_[stage].part < 0) continue;
      Leg& leg = step.legs.emplace_back(parts_[stage]);
      for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
        const Rows& along = axes_[axis];
        const Size lag = ((step.turn * std::ssize(parts_)) + stage) * along.radius;
        Interval span =
            axis == 0 ? rows_at(lag) : Interval{{(strip * strip_) - lag}, {((strip + 1) * strip_) - lag}};
        span.begins.push_back(0);
        span.ends.push_back(recurrence_.stages[stage].indices[along.indices[stage]].size);
        leg.settings.push_back({spans_[axis].first, floor_div(span.begin(), along.unit), along.extent});
        leg.settings.push_back({spans_[axis].count, span.extent(), most_along(axis)});
        leg.needs.push_back(span.extent());
      }
    }
    return step;
  }

  const Recurrence& recurrence_;
  std::span<const Rows> axes_;
  const Rows& rows_;
  Ends steps_;
  Waves waves_;
  Itinerary& itinerary_;
  i64 most_lag_;
  i64 strip_;
  i64 most_rows_ = 0;
  Size position_;
  std::vector<WaveSpan> spans_;  // Their firsts count units.
  std::vector<Leg> parts_;
};

}  // namespace

std::optional<Rows> rows_of(const Recurrence& recurrence, std::vector<TensorInfo>& tensors, Across across) {
  if (recurrence.is_nested()) return std::nullopt;
  Rows rows;
  for (const Stage& stage : recurrence.stages) {
    int row = -1;
    for (const Use& output : stage.outputs) {
      const int dimension = row_dimension_of(recurrence, output.tensor, tensors, across);
      if (dimension < 0 || !output.accesses[dimension].is_plain() ||
          (row >= 0 && dimension_along(output, row) != dimension))
        return std::nullopt;
      row = output.accesses[dimension].terms[0].index;
    }
    if (!can_shift(stage, row, tensors)) return std::nullopt;
    rows.indices.push_back(row);
    rows.extent = maximum(rows.extent, stage.indices[row].size);
    for (const Region& region : cut_regions(whole_region(stage, tensors), u64{1} << row, tensors)) {
      for (const Use& read : region.stage().inputs) {
        if (!recurrence.writes(read.tensor)) continue;
        const int dimension = row_dimension_of(recurrence, read.tensor, tensors, across);
        const std::optional<i64> radius =
            dimension < 0 ? std::nullopt : radius_in(region, read.accesses[dimension], row);
        if (!radius) return std::nullopt;
        rows.radius = std::max(rows.radius, *radius);
      }
    }
  }
  const Use& first = recurrence.stages[0].outputs[0];
  if (stride_along(first, rows.indices[0], tensors) == 1)
    rows.unit = line_bytes / bytes_of(tensors[first.tensor].type);
  rows.radius = round_up(rows.radius, rows.unit);
  return rows;
}

Leg plan_waves(const Recurrence& recurrence, std::span<const Rows> axes, Ends steps, Waves waves,
               Itinerary& itinerary, const WavePartMaker& make_part) {
  return WavePlanner(recurrence, axes, steps, waves, itinerary).run(make_part);
}

}  // namespace kirsch::core
