#include "sweep/plan_regions.h"

#include "sweep/halves.h"
#include "sweep/regions.h"

namespace kirsch::core {
namespace {

class RegionPlanner {
 public:
  RegionPlanner(const Stage& stage, Itinerary& itinerary) : stage_(stage), itinerary_(itinerary) {}

  void run() {
    std::vector<TensorInfo>& tensors = itinerary_.tensors;
    for (Region& region : cut_regions(whole_region(stage_, tensors), parallel_indices(stage_), tensors)) {
      Stage stage = without_unused_parts(region.stage(), Unused::ReductionToo);
      stage.formula.reduction ? add_reduction(region) : add_part(std::move(stage), region.box);
    }
  }

 private:
  void add_reduction(const Region& whole) {
    std::vector<Region> ranges = cut_regions(whole, ~parallel_indices(stage_), itinerary_.tensors);
    std::erase_if(ranges, [](const Region& range) { return adds_nothing(range.stage()); });
    if (ranges.empty()) {
      const DType type = accumulator_type(whole.stage());
      const u64 identity = identity_of(whole.stage().formula.reduction->combine, type);
      return add_part(with_reduced(whole.stage(),
                                   [&](StageBuilder& b) { return b.nodes().constant_bits(identity, type); }),
                      whole.box);
    }
    std::optional<Use> earlier;
    for (std::size_t n = 0; n + 1 < ranges.size(); ++n) {
      add_part(reduction_into(ranges[n].stage(), partial(n % 2), earlier), ranges[n].box);
      earlier = partial(n % 2);
    }
    const Stage& last = ranges.back().stage();
    add_part(with_reduced(last, [&](StageBuilder& b) { return reduced_after(b, last, earlier); }),
             ranges.back().box);
  }

  // A split keeps its own partial results in its output, so a part cannot add to the buffer that it reads.
  const Use& partial(std::size_t number) {
    while (partials_.size() <= number) {
      const std::string name =
          fmt::format("{}.part{}", itinerary_.tensors[stage_.outputs[0].tensor].name, partials_.size());
      partials_.push_back(over_parallel_indices(
          stage_, itinerary_.add_buffer(name, accumulator_type(stage_), parallel_extents(stage_))));
    }
    return partials_[number];
  }

  void add_part(Stage stage, const std::vector<Interval>& box) {
    const Itinerary::Scope scope(itinerary_);
    Leg leg;
    for (int index = 0; index < std::ssize(stage.indices); ++index) {
      const IndexInfo& info = stage_.indices[index];
      if (box[index].begin() == 0 && box[index].end() == info.size) continue;
      const Itinerary::Bounds bounds{info.is_reduction ? 0 : 1, box[index].most_positions(), info.size};
      stage = shifted(std::move(stage), index, box[index].begin(),
                      itinerary_.settle(box[index].extent(), bounds, leg));
    }
    itinerary_.add_part(leg, {std::move(stage)}, Itinerary::Conditions::Settled);
    itinerary_.root.legs.push_back(std::move(leg));
  }

  const Stage& stage_;
  Itinerary& itinerary_;
  std::vector<Use> partials_;
};

}  // namespace

void plan_regions(const Stage& stage, Itinerary& itinerary) { RegionPlanner(stage, itinerary).run(); }

}  // namespace kirsch::core
