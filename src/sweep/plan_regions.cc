#include "sweep/plan_regions.h"

#include "graph/passes/stage_facts.h"
#include "sweep/accumulation.h"
#include "sweep/halves.h"
#include "sweep/regions.h"

namespace kirsch::core {
namespace {

// A row of fewer lines gains less from aligned stores than it loses to one more part. That part is
// longer, and less of the row's time goes to its stores, if the elements are narrow.
constexpr i64 least_aligned_lines = 4;

class RegionPlanner {
 public:
  RegionPlanner(const Stage& stage, RegionOrder order, Itinerary& itinerary)
      : stage_(stage),
        order_(order),
        itinerary_(itinerary),
        inner_(static_cast<int>(stage.indices.size()) - 1) {}

  void run() {
    Tensors& tensors = itinerary_.tensors;
    const Simplifying how{.opens_padding = cuts_padding(stage_, tensors)};
    std::vector<Region> row;
    for (Region& region :
         cut_regions(whole_region(stage_, tensors, how), parallel_indices(stage_), tensors, how)) {
      region.simplified.stage = without_unused_parts(region.stage(), Unused::ReductionToo);
      if (stage_.formula.reduction) {
        region.stage().formula.reduction ? add_reduction(region)
                                         : add_part(region.stage(), region.box, itinerary_.root);
        continue;
      }
      if (!row.empty() && !are_side_by_side(row.back(), region)) add_row(std::exchange(row, {}));
      append_aligned(std::move(region), row);
    }
    if (!row.empty()) add_row(row);
  }

 private:
  [[nodiscard]] bool are_side_by_side(const Region& a, const Region& b) const {
    return std::equal(
        a.box.begin(), a.box.begin() + inner_, b.box.begin(),
        [](const Interval& x, const Interval& y) { return x.begins == y.begins && x.ends == y.ends; });
  }

  // A region that starts within a line of its output leaves the rest of that line to a part of its own.
  void append_aligned(Region region, std::vector<Region>& row) const {
    const Use& output = stage_.outputs[0];
    const TensorInfo& tensor = itinerary_.tensors[output.tensor];
    const i64 unit = line_bytes / bytes_of(tensor.type);
    const auto is_aligned = [&](int index) {
      return stage_.indices[index].size == 1 || stride_along(output, index, itinerary_.tensors) % unit == 0;
    };
    const Size begin = inner_ < 0 ? 0 : region.box[inner_].begin();
    if (begin.is_fixed() && begin.fixed() % unit != 0 &&
        stride_along(output, inner_, itinerary_.tensors) == 1 &&
        region.box[inner_].extent().typical() >= least_aligned_lines * std::max(unit, unit * unit / 16) &&
        std::ranges::all_of(indices_in(parallel_indices(stage_) & ~(u64{1} << inner_)), is_aligned)) {
      row.emplace_back(region).box[inner_].ends.push_back(round_up(begin, unit));
      region.box[inner_].begins = {round_up(begin, unit)};
    }
    row.push_back(std::move(region));
  }

  void add_row(const std::vector<Region>& row) {
    const std::vector<Interval>& box = row[0].box;
    std::vector<int> looped;
    for (int index = 0; index < inner_; ++index) {
      if (box[index].most_positions() > 1) looped.push_back(index);
    }
    if (!order_.by_rows || row.size() == 1 || looped.empty()) {
      for (const Region& region : row) add_part(region.stage(), region.box, itinerary_.root);
      return;
    }
    const Itinerary::Scope scope(itinerary_);
    // The rows of a border are too few to share.
    const auto is_thick = [&](int index) {
      return 2 * box[index].extent().typical() >= stage_.indices[index].size.typical();
    };
    const int tasks = std::ranges::all_of(indices_in((u64{1} << inner_) - 1), is_thick) ? order_.tasks : 1;
    std::vector<Leg> legs = {new_tasks(tasks, itinerary_)};
    std::vector<Interval> one_row = box;
    for (const int index : looped) {
      const Size count = maximum(box[index].extent(), 0);
      const int shares = index == looped[0] ? tasks : 1;
      const Size task = shares == 1 ? 0 : legs[0].turn;
      const Size skipped = share_start(count, task, shares);
      const Size turn = legs.emplace_back(itinerary_.new_loop(share_start(count, task + 1, shares) - skipped,
                                                              stage_.indices[index].name))
                            .turn;
      const Size position = box[index].begin() + skipped + turn;
      one_row[index] = {{position}, {position + 1}};
    }
    legs.back().unroll = 1;
    // The parts of a row share lines, so none may store past the caches.
    for (const Use& output : stage_.outputs) {
      const TensorInfo& tensor = itinerary_.tensors[output.tensor];
      itinerary_.reuse_bytes[output.tensor] =
          static_cast<double>(typical_extent(stage_.indices[inner_].size)) * bytes_of(tensor.type);
    }
    for (const Region& region : row) {
      one_row[inner_] = region.box[inner_];
      add_part(region.stage(), one_row, legs.back());
    }
    itinerary_.root.legs.push_back(nested(std::move(legs)));
  }

  void add_reduction(const Region& whole) {
    std::vector<Region> ranges = cut_regions(whole, ~parallel_indices(stage_), itinerary_.tensors);
    std::erase_if(ranges, [](const Region& range) { return adds_nothing(range.stage()); });
    Leg& root = itinerary_.root;
    if (ranges.empty()) {
      const DType type = accumulator_type(whole.stage());
      const u64 identity = identity_of(whole.stage().formula.reduction->combine, type);
      const auto nothing = [&](StageBuilder& builder) {
        return builder.nodes().constant_bits(identity, type);
      };
      return add_part(with_reduced(whole.stage(), nothing), whole.box, root);
    }
    std::optional<Use> earlier;
    for (std::size_t n = 0; n + 1 < ranges.size(); ++n) {
      add_part(reduction_into(ranges[n].stage(), partial(n % 2), earlier), ranges[n].box, root);
      earlier = partial(n % 2);
    }
    const Stage& last = ranges.back().stage();
    const auto all = [&](StageBuilder& builder) { return reduced_after(builder, last, earlier); };
    add_part(with_reduced(last, all), ranges.back().box, root);
  }

  // A split keeps its own partial results in its output, so a part cannot add to the buffer that it reads.
  const Use& partial(std::size_t number) {
    while (partials_.size() <= number) {
      const std::string stem = itinerary_.tensors[stage_.outputs[0].tensor].name + ".part";
      partials_.push_back(add_tensor_over(itinerary_.tensors, stem, accumulator_type(stage_), stage_,
                                          indices_in(parallel_indices(stage_))));
    }
    return partials_[number];
  }

  void add_part(Stage stage, const std::vector<Interval>& box, Leg& outer) {
    const Itinerary::Scope scope(itinerary_);
    Leg& leg = outer.legs.emplace_back();
    itinerary_.add_part(leg, {within_box(std::move(stage), box, leg, itinerary_)},
                        Itinerary::Conditions::Settled);
  }

  const Stage& stage_;
  RegionOrder order_;
  Itinerary& itinerary_;
  int inner_;
  std::vector<Use> partials_;
};

}  // namespace

Stage within_box(Stage stage, const std::vector<Interval>& box, Leg& leg, Itinerary& itinerary) {
  for (int index = 0; index < std::ssize(stage.indices); ++index) {
    const IndexInfo info = stage.indices[index];
    if (box[index].begin() == 0 && box[index].end() == info.size) continue;
    const Itinerary::Bounds bounds{info.is_reduction ? 0 : 1, box[index].most_positions(), info.size};
    stage = shifted(std::move(stage), index, box[index].begin(),
                    itinerary.settle(box[index].extent(), bounds, leg));
  }
  return stage;
}

void plan_regions(const Stage& stage, RegionOrder order, Itinerary& itinerary) {
  RegionPlanner(stage, order, itinerary).run();
}

}  // namespace kirsch::core
