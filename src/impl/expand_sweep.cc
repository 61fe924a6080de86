// Turns an itinerary into a pipeline: a child for each part, and a buffer for each intermediate between them.
#include <set>

#include "graph/passes/work.h"
#include "impl/expand.h"
#include "narrow/narrow.h"
#include "spec/fold.h"
#include "sweep/regions.h"

namespace kirsch::core {
namespace {

// Fewer points are not worth the passes of `narrow`.
constexpr i64 least_narrowed_points = 256;

// What its stages can touch of each tensor, which is less than the whole for one that is gathered or padded.
std::vector<double> touched_bytes(const Graph& part) {
  std::vector<double> bytes(part.tensors.size());
  for (const Stage& stage : part.stages) {
    const Sizes sizes = typical_sizes(extents_of(stage.indices));
    for (const auto* uses : {&stage.inputs, &stage.outputs}) {
      for (const Use& use : *uses) {
        double box = bytes_of(part.tensors[use.tensor].type);
        for (const Access& access : use.accesses) box *= static_cast<double>(span_of(access, sizes).extent());
        bytes[use.tensor] =
            std::min(std::max(bytes[use.tensor], box), typical_bytes(part.tensors[use.tensor]));
      }
    }
  }
  return bytes;
}

class ItineraryStager {
 public:
  ItineraryStager(const Spec& spec, const SweepAction& action, const Target& target, Expansion& expansion)
      : spec_(spec),
        target_(target),
        unfolded_(unfold(spec, Counters::Placed)),
        itinerary_(plan_sweep(unfolded_.placed.graph, action, spec.threads, vector_bytes_of(target.isa),
                              symbols_of(spec))),
        expansion_(expansion),
        pipeline_(expansion.node.emplace<Pipeline>(Pipeline{action})),
        visits_(itinerary_.parts.size()) {
    for (const Part& part : itinerary_.parts) bytes_.push_back(touched_bytes(part.graph));
  }

  void run() {
    note_visits(itinerary_.root, {.threads = spec_.threads});
    for (int part = 0; part < std::ssize(visits_); ++part) add_child(part);
    for_each_leg(itinerary_.root, [&](Leg& leg) {
      for (Fetch& fetch : leg.fetches) {
        const Binding binding = binding_of({fetch.source, fetch.offset}, -1);
        fetch = {fetch.symbol, binding.source, binding.offset, fetch.type};
      }
    });
    pipeline_.far_bytes += itinerary_.far_bytes;
    pipeline_.legs = Shared(std::move(itinerary_.root));
  }

 private:
  // How a part is reached.
  struct Visit {
    double runs = 1;
    int threads = 1;
    const Leg* outermost = nullptr;  // Of the loops around it.
    const Leg* innermost = nullptr;
    SymbolSet moving = 0;  // What changes from one turn of that to the next.
  };

  void note_visits(const Leg& leg, Visit visit) {
    if (leg.count != 1) {
      visit = {visit.runs * (leg.is_parallel ? 1 : static_cast<double>(leg.count.typical())),
               leg.is_parallel ? 1 : visit.threads, visit.outermost != nullptr ? visit.outermost : &leg, &leg,
               leg.turn.symbols()};
    }
    for (const Setting& setting : leg.settings)
      visit.moving |= (setting.value.symbols() & visit.moving) != 0 ? setting.symbol.symbols() : 0;
    if (std::ranges::any_of(leg.needs, [](Size need) { return need.typical() <= 0; })) visit.runs = 0;
    if (leg.part >= 0) {
      std::optional<Visit>& known = visits_[leg.part];
      known ? void(known->runs += visit.runs) : void(known = visit);
    }
    for (const Leg& inner : leg.legs) note_visits(inner, visit);
  }

  static StageRange parts_under(const Leg& loop) {
    StageRange range{INT32_MAX, 0};
    for_each_leg(loop, [&](const Leg& leg) {
      if (leg.part >= 0) range = {std::min(range.first, leg.part), std::max(range.end, leg.part + 1)};
    });
    return range;
  }

  // A buffer that a loop touches is held throughout that, and one that is fetched from to the end.
  Binding binding_of(Place place, int part) {
    if (place.source < spec_.operand_count())
      return {place.source, place.offset + unfolded_.offsets[place.source]};
    const TensorInfo& tensor = itinerary_.tensors[place.source];
    if (tensor.role == Role::Counter) return {Binding::no_source, place.offset};
    const int last = static_cast<int>(visits_.size()) - 1;
    const auto [number, is_new] = buffers_.try_emplace(place.source, pipeline_.buffers.size());
    if (is_new) {
      Size end = 1;
      for (std::size_t d = 0; d < tensor.shape.size(); ++d)
        end += tensor.layout[d].stride * maximum(tensor.shape[d] - 1, 0);
      const bool is_plain = is_dense(tensor.shape, tensor.layout);
      const Size elements = is_plain ? element_count(tensor.shape) : end + tensor.offset;
      pipeline_.buffers.push_back(
          {tensor.name, target_.last_level(),
           static_cast<i64>(typical_bytes(tensor)) / target_.unit_bytes(bytes_of(tensor.type)),
           elements * bytes_of(tensor.type), last, 0, typical_bytes(tensor), tensor.shape});
    }
    Buffer& buffer = pipeline_.buffers[number->second];
    const Leg* loop = part < 0 ? nullptr : visits_[part]->outermost;
    const StageRange held = loop != nullptr ? parts_under(*loop)
                            : part < 0      ? StageRange{last, last + 1}
                                            : StageRange{part, part + 1};
    buffer.first_stage = std::min(buffer.first_stage, held.first);
    buffer.last_stage = std::max(buffer.last_stage, held.end - 1);
    return {spec_.operand_count() + static_cast<int>(number->second), place.offset};
  }

  [[nodiscard]] Placement placement_of(Place place, DType type) const {
    Placement placement = place.source < spec_.operand_count()
                              ? unfolded_.placed.placements[place.source]
                              : Placement{.level = static_cast<std::uint8_t>(target_.last_level())};
    placement.alignment_bytes =
        alignment_after(placement.alignment_bytes, place.offset.divisor() * bytes_of(type));
    return placement;
  }

  // What the parts of one turn touch together, and what they and the last turn's have touched already.
  struct Turn {
    double bytes = 0;
    std::set<int> near;
  };
  [[nodiscard]] Turn turn_around(int part) const {
    const Leg* loop = visits_[part]->innermost;
    const StageRange range = loop != nullptr ? parts_under(*loop) : StageRange{part, part + 1};
    Turn turn;
    for (int other = range.first; other < range.end; ++other) {
      const Part& each = itinerary_.parts[other];
      for (std::size_t tensor = 0; tensor < each.places.size(); ++tensor) {
        turn.bytes += bytes_[other][tensor];
        if (other < part || each.graph.tensors[tensor].role == Role::Output)
          turn.near.insert(each.places[tensor].source);
      }
    }
    return turn;
  }

  double reuse_bytes_of(int part, int tensor, const Turn& turn) {
    const Visit& visit = *visits_[part];
    const Place place = itinerary_.parts[part].places[tensor];
    if (visit.innermost == nullptr) return -1;
    if (const auto known = itinerary_.reuse_bytes.find(place.source); known != itinerary_.reuse_bytes.end())
      return known->second;
    const bool is_read = itinerary_.parts[part].graph.tensors[tensor].role != Role::Output;
    if ((place.offset.symbols() & visit.moving) == 0 || (is_read && turn.near.contains(place.source)))
      return turn.bytes;
    if (bytes_[part][tensor] >= target_.line) return -1;
    // Many turns share each line.
    if (place.source < spec_.operand_count()) pipeline_.far_bytes += visit.runs * bytes_[part][tensor];
    return 0;
  }

  void add_child(int number) {
    const Part& part = itinerary_.parts[number];
    PlacedGraph placed{part.graph, {}, {}, true};
    for (std::size_t tensor = 0; tensor < part.places.size(); ++tensor)
      placed.placements.push_back(placement_of(part.places[tensor], part.graph.tensors[tensor].type));
    const bool is_narrowed_later =
        is_worth_narrowing(part.graph, target_) &&
        typical_count(extents_of(part.graph.stages[0].indices)) >= least_narrowed_points;
    placed.graph.is_exposed &= is_narrowed_later || part.graph.stages.size() > 1 ||
                               has_conditions(part.graph.stages[0], part.graph.tensors);
    const StageRange all{0, static_cast<int>(part.graph.stages.size())};
    Piece piece = (is_narrowed_later ? compose : fold)(placed, lifetimes_of(placed.graph), all,
                                                       visits_[number]->threads);
    StageCall call{.names = std::move(piece.names), .runs = visits_[number]->runs};
    const Turn turn = turn_around(number);
    for (const Binding& binding : piece.bindings) {
      const bool has_place = binding.source != Binding::no_source;
      const Place place = has_place ? part.places[binding.source] : Place{};
      call.bindings.push_back(has_place ? binding_of({place.source, place.offset + binding.offset}, number)
                                        : binding);
      call.reuse_bytes.push_back(has_place ? reuse_bytes_of(number, binding.source, turn) : 0);
    }
    call.touched_bytes = turn.bytes;
    expansion_.children.emplace_back(piece.spec, call.runs);
    pipeline_.stages.push_back(std::move(call));
  }

  const Spec& spec_;
  const Target& target_;
  Unfolded unfolded_;
  Itinerary itinerary_;
  Expansion& expansion_;
  Pipeline& pipeline_;
  std::vector<std::optional<Visit>> visits_;
  std::vector<std::vector<double>> bytes_;  // For each tensor of each part.
  std::map<int, std::size_t> buffers_;      // By the itinerary's tensor.
};

}  // namespace

void expand_sweep(const Spec& spec, const SweepAction& action, const Target& target, Expansion& expansion) {
  ItineraryStager(spec, action, target, expansion).run();
}

}  // namespace kirsch::core
