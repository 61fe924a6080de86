#include "sweep/plan_steps.h"

#include <numeric>
#include <set>

#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"
#include "narrow/ranges.h"
#include "sweep/accumulation.h"
#include "sweep/gather_steps.h"
#include "sweep/lighten_steps.h"
#include "sweep/step_storage.h"
#include "sweep/waves.h"
#include "sweep/wide_steps.h"

namespace kirsch::core {
namespace {

// Steps with at most so many points are written in line, and those with at most the second number are
// unrolled, which lets registers carry their results.
constexpr i64 most_inlined_points = 4096;
constexpr i64 most_unrolled_points = 128;
constexpr i64 most_unrolled_steps = 12;
constexpr i64 least_wide_steps = 8;
constexpr i64 least_narrowed_points = 1024;

// The bytes of one row of all that a recurrence's steps touch.
double row_bytes_of(const Recurrence& recurrence, const Rows& rows, const std::map<int, i64>& kept,
                    std::vector<TensorInfo>& tensors) {
  std::map<int, double> bytes;
  for (std::size_t number = 0; number < recurrence.stages.size(); ++number) {
    const Stage stage = at_usual_step(recurrence.stages[number], tensors);
    const u64 row = u64{1} << rows.indices[number];
    for (const auto* uses : {&stage.inputs, &stage.outputs}) {
      for (const Use& use : *uses) {
        const u64 indices = varying_indices(use, stage);
        if ((indices & row) == 0 || tensors[use.tensor].role == Role::Counter) continue;
        const double copies = kept.contains(use.tensor) ? static_cast<double>(kept.at(use.tensor)) : 1;
        const u64 within = indices & parallel_indices(stage) & ~row & ~(u64{1} << stage.orders[0].index);
        bytes[use.tensor] = std::max(
            bytes[use.tensor], copies * point_count(stage, within) * bytes_of(tensors[use.tensor].type));
      }
    }
  }
  return std::accumulate(bytes.begin(), bytes.end(), 0.0,
                         [](double sum, const auto& entry) { return sum + entry.second; });
}

class StepPlanner {
 public:
  StepPlanner(Recurrence recurrence, std::span<const Stage> later, Waves waves, int vector_bytes,
              Itinerary& itinerary)
      : recurrence_(std::move(recurrence)),
        waves_(waves),
        vector_bytes_(vector_bytes),
        itinerary_(itinerary) {
    for (const Stage& stage : later) {
      for (const Use& read : stage.inputs) read_later_.insert(read.tensor);
    }
    for (const Stage& stage : recurrence_.stages) wholes_.push_back(whole_region(stage, itinerary.tensors));
    if (waves.steps != 0) {
      axes_ = {rows_of(recurrence_, itinerary.tensors).value()};
      if (waves.strip != 0) axes_.push_back(rows_of(recurrence_, itinerary.tensors, Across::Columns).value());
      note_reuse(row_bytes_of(recurrence_, axes_[0], kept_steps_of(recurrence_, later, itinerary.tensors),
                              itinerary.tensors));
    }
    if (waves.steps == 0 && recurrence_.step_points() > 1)
      note_rereading(kept_steps_of(recurrence_, later, itinerary.tensors));
    // Padding is settled against the tensors' whole shapes.
    for (const Interval& steps : cut_steps()) segments_.push_back(segment_for(steps));
    cut_where_values_narrow();
    storage_.emplace(recurrence_, later, itinerary);
  }

  StepStorage run() && {
    const Segment* longest = &*longest_segment();
    for (std::size_t n = 0; n < segments_.size(); ++n) {
      const Segment& segment = segments_[recurrence_.is_backward() ? segments_.size() - 1 - n : n];
      const Itinerary::Scope scope(itinerary_);
      if (std::ranges::none_of(segment.regions, [](const auto& region) { return region.has_value(); }))
        continue;
      if (&segment == longest && axes_.empty() && add_wide_steps(segment)) continue;
      for (const auto& [tensor, values] : segment.values) itinerary_.tensors[tensor].values = values;
      itinerary_.root.legs.push_back(!axes_.empty() && &segment == longest ? in_waves(segment)
                                                                           : in_turn(segment));
      for (const auto& [tensor, values] : segment.values) itinerary_.tensors[tensor].values.reset();
    }
    return *std::move(storage_);
  }

 private:
  // Some steps in a row, and each stage as it is in them, if it runs.
  struct Segment {
    Interval steps;
    std::vector<std::optional<Region>> regions;
    std::map<int, ValueFacts> values = {};  // Of all that these steps read and write of some tensors.
  };

  std::vector<Segment>::iterator longest_segment() {
    return std::ranges::max_element(segments_, {},
                                    [](const Segment& each) { return each.steps.extent().typical(); });
  }

  // The bytes that steps write, such as an automaton's states, may have far fewer values than those that it
  // starts from. The steps that read only such bytes can then take narrower lanes.
  void cut_where_values_narrow() {
    const auto longest = longest_segment();
    std::map<int, ValueFacts> values;
    i64 depth = 0;
    for (const std::optional<Region>& region : longest->regions) {
      if (!region) return;
      const Stage& stage = region->stage();
      for (const Use& read : stage.inputs) {
        if (recurrence_.writes(read.tensor))
          depth = std::max(depth, recurrence_.distance_of(read, stage).value_or(most_kept_steps));
      }
      const std::vector<Range> ranges = node_ranges(stage, itinerary_.tensors);
      for (std::size_t n = 0; n < stage.outputs.size(); ++n) {
        const DType type = itinerary_.tensors[stage.outputs[n].tensor].type;
        const Range range = ranges[stage.formula.results[n]];
        if (is_integer(type) && bytes_of(type) < 4 && !range_of_type(type).is_within(range))
          values[stage.outputs[n].tensor] = {static_cast<i64>(range.low), static_cast<i64>(range.high)};
      }
    }
    const Interval steps = longest->steps;
    if (values.empty() || depth >= most_kept_steps || steps.extent().typical() < 4 * depth ||
        recurrence_.step_points() < least_narrowed_points)
      return;
    const Size cut = recurrence_.is_backward() ? steps.end() - depth : steps.begin() + depth;
    std::array halves = {steps, steps};
    halves[0].ends.push_back(cut);
    halves[1].begins.push_back(cut);
    *longest = segment_for(halves[1]);
    const auto low = segments_.insert(longest, segment_for(halves[0]));
    low[recurrence_.is_backward() ? 0 : 1].values = std::move(values);
  }

  static Ends steps_of(const Stage& stage) {
    const Order& order = stage.orders[0];
    return {order.shift, stage.indices[order.index].size + order.shift - 1};
  }

  // A tensor that is stored whole passes through the caches once, and its last steps are read from there.
  void note_rereading(const std::map<int, i64>& kept) {
    for (const auto& [number, timeline] : recurrence_.timelines) {
      const TensorInfo& tensor = itinerary_.tensors[number];
      if (kept.contains(number) || !recurrence_.is_short_lived(number)) continue;
      const double bytes = typical_bytes(tensor);
      itinerary_.reuse_bytes[number] =
          2 * bytes / static_cast<double>(std::max<i64>(typical_extent(tensor.shape[timeline.dimension]), 1));
      itinerary_.far_bytes += bytes;
    }
  }

  void note_reuse(double row_bytes) {
    const i64 lag = waves_.steps * std::ssize(recurrence_.stages) * axes_[0].radius;
    const double share = waves_.strip == 0
                             ? 1
                             : std::min(1.0, static_cast<double>(waves_.strip) /
                                                 static_cast<double>(typical_extent(axes_[1].extent)));
    for (const Stage& stage : recurrence_.stages) {
      for (const auto* uses : {&stage.inputs, &stage.outputs}) {
        for (const Use& use : *uses)
          itinerary_.reuse_bytes[use.tensor] = share * row_bytes * static_cast<double>(waves_.rows + lag + 2);
      }
    }
    const i64 blocks = ceil_div(steps_of(recurrence_.stages[0]).extent().typical(), waves_.steps);
    itinerary_.far_bytes +=
        row_bytes * static_cast<double>(axes_[0].extent.typical() * blocks) / waves_.tasks;
  }

  // The steps are cut where a stage starts or ends, and around the longest stretch in which none changes. So
  // the first steps of a long filter share one body.
  std::vector<Interval> cut_steps() {
    Shape points;
    Shape changes;
    for (const Stage& stage : recurrence_.stages) {
      const Order& order = stage.orders[0];
      points.push_back(steps_of(stage).first);
      points.push_back(steps_of(stage).last + 1);
      const Simplifying how{.opens_padding = true};
      for (const Region& region : cut_regions(whole_region(stage, itinerary_.tensors, how),
                                              u64{1} << order.index, itinerary_.tensors, how))
        changes.push_back(region.box[order.index].begins.back() + order.shift);
    }
    const Size first = std::accumulate(points.begin(), points.end(), points[0], minimum);
    Size end = points[1];
    for (std::size_t n = 1; n < points.size(); n += 2) end = maximum(end, points[n]);
    for (const Size point : points) changes.push_back(point);
    std::ranges::stable_sort(changes, {}, &Size::typical);
    std::size_t longest = 0;
    for (std::size_t n = 1; n + 1 < changes.size(); ++n) {
      const auto length = [&](std::size_t at) { return (changes[at + 1] - changes[at]).typical(); };
      longest = length(n) > length(longest) ? n : longest;
    }
    points.push_back(changes[longest]);
    points.push_back(changes[longest + 1]);
    std::ranges::stable_sort(points, {}, &Size::typical);
    std::vector<Interval> segments;
    Shape passed = {first};
    for (const Size point : points) {
      if (std::ranges::any_of(passed, [&](Size other) { return is_at_most(point, other); }) ||
          is_at_most(end, point))
        continue;
      segments.push_back({passed, {point, end}});
      passed.push_back(point);
    }
    segments.push_back({passed, {end}});
    return segments;
  }

  Segment segment_for(const Interval& steps) {
    Segment segment{steps, {}};
    for (const Region& whole : wholes_) {
      const Order& order = whole.stage().orders[0];
      Interval own = steps;
      for (Shape* bounds : {&own.begins, &own.ends}) {
        for (Size& bound : *bounds) bound -= order.shift;
      }
      segment.regions.push_back(part_of(whole, order.index, own, itinerary_.tensors));
    }
    return segment;
  }

  // A stage, or an inner recurrence with the copies of its last steps.
  [[nodiscard]] StageRange unit_at(int first) const {
    const std::vector<Stage>& stages = recurrence_.stages;
    const StageRange inner = unit_from(stages, first, 1);
    const auto copies_last_step = [&](const Stage& stage) {
      return stage.orders.size() == 1 && stage.formula.nodes.size() == 1 && stage.inputs.size() == 1 &&
             stage.orders[0].shift == stages[first].orders[0].shift &&
             std::ranges::count(local_tensors({first, inner.end}, &stage), stage.inputs[0].tensor) != 0;
    };
    StageRange unit = inner;
    while (stages[first].orders.size() > 1 && unit.end < std::ssize(stages) &&
           copies_last_step(stages[unit.end]))
      ++unit.end;
    return unit;
  }

  // Those that a unit writes, and that only it and `also` read, in the same step.
  [[nodiscard]] std::vector<int> local_tensors(StageRange unit, const Stage* also = nullptr) const {
    const std::span<const Stage> own =
        std::span(recurrence_.stages).subspan(unit.first, unit.end - unit.first);
    std::vector<int> locals;
    for (const Stage& stage : own) {
      for (const Use& output : stage.outputs) {
        if (itinerary_.tensors[output.tensor].role == Role::Intermediate) locals.push_back(output.tensor);
      }
    }
    for (const Stage& stage : recurrence_.stages) {
      const bool is_inside = &stage == also || (&stage >= own.data() && &stage < own.data() + own.size());
      for (const Use& read : stage.inputs) {
        if (recurrence_.writes(read.tensor) && (!is_inside || recurrence_.distance_of(read, stage) != 0))
          std::erase(locals, read.tensor);
      }
    }
    std::erase_if(locals, [&](int tensor) { return read_later_.contains(tensor); });
    return locals;
  }

  // The part of the stages of one unit, which is none if they do not run in the segment.
  Leg part_at(const Segment& segment, StageRange unit, Size position,
              const std::function<Stage(Stage)>& restrict) {
    Leg leg;
    std::vector<StepStorage::Placed> stages;
    for (int number = unit.first; number < unit.end; ++number) {
      if (!segment.regions[number]) continue;
      const auto [first, last] = steps_of(recurrence_.stages[number]);
      const Interval& steps = segment.steps;
      if (std::ranges::none_of(steps.begins,
                               [&, first = first](Size begin) { return is_at_most(first, begin); }))
        leg.needs.push_back(position - first + 1);
      if (std::ranges::none_of(steps.ends, [&, last = last](Size end) { return is_at_most(end, last + 1); }))
        leg.needs.push_back(last - position + 1);
      stages.push_back({*segment.regions[number], position - first});
    }
    std::vector<Stage> placed = storage_->place(stages);
    std::ranges::transform(placed, placed.begin(), restrict);
    const Itinerary::Scope scope(itinerary_);
    if (placed.size() == 1 && axes_.empty()) trim_to_changes(placed[0], leg, itinerary_);
    std::vector<int> locals;
    if (unit.end - unit.first > 1 && std::ssize(placed) == unit.end - unit.first) {
      const std::vector<int> wholes = local_tensors(unit);
      for (const Stage& stage : placed) {
        for (const Use& output : stage.outputs) {
          if (std::ranges::count(wholes, itinerary_.place_of(output.tensor).source) != 0)
            locals.push_back(output.tensor);
        }
      }
    }
    if (!placed.empty()) itinerary_.add_part(leg, std::move(placed), Itinerary::Conditions::Exposed, locals);
    return leg;
  }

  Leg in_turn(const Segment& segment) {
    const Stage& lead = recurrence_.stages[0];
    const Size count = segment.steps.extent();
    Leg loop = segment.steps.most_positions() == 1
                   ? Leg{.needs = {count}}
                   : itinerary_.new_loop(count, lead.indices[lead.orders[0].index].name);
    const Size position =
        recurrence_.is_backward() ? segment.steps.end() - 1 - loop.turn : segment.steps.begin() + loop.turn;
    for (int first = 0; first < std::ssize(recurrence_.stages);) {
      const StageRange unit = unit_at(first);
      if (Leg leg = part_at(segment, unit, position, std::identity{}); leg.part >= 0)
        loop.legs.push_back(std::move(leg));
      first = unit.end;
    }
    const i64 points = recurrence_.step_points();
    const i64 period = std::lcm(storage_->period(), points == 1 ? 2 : 1);
    if (points <= most_inlined_points && !recurrence_.is_nested())
      loop.unroll = points <= most_unrolled_points && period <= most_unrolled_steps
                        ? static_cast<int>(std::max<i64>(period, 2))
                        : 1;
    return loop;
  }

  // The first steps, which a wide one looks back on, and the last few go one at a time.
  bool add_wide_steps(const Segment& segment) {
    const Stage& stage = recurrence_.stages[0];
    if (recurrence_.stages.size() != 1 || recurrence_.is_nested() || recurrence_.step_points() != 1 ||
        storage_->is_kept_in_turn(stage.outputs[0].tensor) ||
        stride_along(stage.outputs[0], stage.orders[0].index, itinerary_.tensors) != 1)
      return false;
    const std::optional<WideStep> step =
        WideStep::of(segment.regions[0]->stage(), itinerary_.tensors, vector_bytes_);
    if (!step || segment.steps.extent().typical() < least_wide_steps * step->width()) return false;
    const i64 width = step->width();
    note_rereading({});
    const bool is_backward = recurrence_.is_backward();
    const Size begin = round_up(segment.steps.begin() + (is_backward ? 0 : width), width);
    const Size count = maximum(floor_div(segment.steps.end() - (is_backward ? width : 0) - begin, width), 0);
    Segment low = segment;
    Segment high = segment;
    low.steps.ends.push_back(begin);
    high.steps.begins.push_back(begin + (count * width));
    std::vector<Leg>& legs = itinerary_.root.legs;
    legs.push_back(in_turn(is_backward ? high : low));
    Leg loop = itinerary_.new_loop(count, stage.indices[stage.orders[0].index].name);
    loop.unroll = 1;
    const Size position =
        begin + ((is_backward ? count - 1 - loop.turn : loop.turn) * width) - stage.orders[0].shift;
    const int earlier = itinerary_.add_alias(stage.outputs[0].tensor);
    itinerary_.add_part(loop, {step->at(position, earlier, itinerary_.tensors)},
                        Itinerary::Conditions::Settled);
    legs.push_back(std::move(loop));
    legs.push_back(in_turn(is_backward ? low : high));
    return true;
  }

  Leg in_waves(const Segment& segment) {
    const auto make_part = [&](int stage, Size position, std::span<const WaveSpan> spans) {
      return part_at(segment, {stage, stage + 1}, position, [&](Stage whole) {
        for (const auto& [index, first, count] : spans)
          whole = shifted(std::move(whole), index, first, count);
        return whole;
      });
    };
    return plan_waves(recurrence_, axes_, {segment.steps.begin(), segment.steps.end() - 1}, waves_,
                      itinerary_, make_part);
  }

  Recurrence recurrence_;
  Waves waves_;
  int vector_bytes_;
  Itinerary& itinerary_;
  std::set<int> read_later_;
  std::vector<Region> wholes_;
  std::vector<Rows> axes_;  // Of its waves.
  std::vector<Segment> segments_;
  std::optional<StepStorage> storage_;
};

}  // namespace

void plan_steps(std::vector<Stage> stages, Waves waves, int vector_bytes, Itinerary& itinerary) {
  stages = gather_steps(std::move(stages), itinerary.tensors);
  const std::vector<Stage> all = stages;
  for (int first = 0; first < std::ssize(stages);) {
    int end = unit_from(stages, first).end;
    while (stages[first].orders.empty() && end < std::ssize(stages) && stages[end].orders.empty()) ++end;
    std::vector<Stage> own(stages.begin() + first, stages.begin() + end);
    const std::span<Stage> later = std::span(stages).subspan(end);
    if (stages[first].orders.empty()) {
      append_part(itinerary, itinerary.root, std::move(own),
                  locals_of(std::span(all).subspan(first, end - first), all, itinerary.tensors));
    } else {
      StepStorage storage =
          StepPlanner(Recurrence(std::move(own)), later, waves, vector_bytes, itinerary).run();
      for (Stage& stage : later) {
        if (std::ranges::none_of(stage.inputs,
                                 [&](const Use& use) { return storage.is_kept_in_turn(use.tensor); }))
          continue;
        Region whole{{stage, {}}, {}};
        stage = storage.place({{std::move(whole)}})[0];
      }
    }
    first = end;
  }
}

std::optional<WaveShape> wave_shape_of(const Graph& graph) {
  std::vector<TensorInfo> tensors = graph.tensors;
  const std::vector<Stage> stages = gather_steps(graph.stages, tensors);
  const auto recurs = [](const Stage& stage) { return !stage.orders.empty(); };
  const auto [first, end] =
      unit_from(stages, static_cast<int>(std::ranges::find_if(stages, recurs) - stages.begin()));
  const std::span<const Stage> later = std::span(stages).subspan(end);
  const Recurrence recurrence({stages.begin() + first, stages.begin() + end});
  const std::optional<Rows> rows =
      std::ranges::any_of(later, recurs) ? std::nullopt : rows_of(recurrence, tensors);
  if (!rows) return std::nullopt;
  const Stage& lead = recurrence.stages[0];
  const i64 extent = typical_extent(rows->extent);
  const std::optional<Rows> columns = rows_of(recurrence, tensors, Across::Columns);
  return WaveShape{(end - first) * rows->radius,
                   row_bytes_of(recurrence, *rows, kept_steps_of(recurrence, later, tensors), tensors),
                   ceil_div(recurrence.step_points(), std::max<i64>(extent, 1)),
                   extent,
                   typical_extent(lead.indices[lead.orders[0].index].size),
                   columns ? typical_extent(columns->extent) : 0,
                   columns ? (end - first) * columns->radius : 0};
}

}  // namespace kirsch::core
