#include "sweep/itinerary.h"

#include <bit>
#include <set>

#include "graph/passes/new_tensors.h"

namespace kirsch::core {
namespace {

// Gives each tensor that a part's stages touch a view of its own, so that no access is left with an offset
// that varies. Those go into the views' places.
class PartMaker {
 public:
  PartMaker(const Itinerary& itinerary, const std::vector<int>& locals)
      : itinerary_(itinerary), locals_(locals) {}

  Part make(std::vector<Stage> stages) && {
    for_each_use(stages, &Stage::outputs, [&](Use& use, const Shape& extents) { note_output(use, extents); });
    for_each_use(stages, &Stage::inputs, [&](Use& use, const Shape& extents) { note_input(use, extents); });
    for (auto uses : {&Stage::outputs, &Stage::inputs}) {
      for_each_use(stages, uses, [&](Use& use, const Shape&) {
        for (std::size_t d = 0; d < use.accesses.size(); ++d)
          use.accesses[d].offset -= views_[use.tensor].ends[d].first;
      });
    }
    Part part{{.stages = std::move(stages)}, {}};
    for (const View& view : views_) add_tensor(view, part);
    return part;
  }

 private:
  struct View {
    int tensor = 0;
    Role role = Role::Input;
    std::vector<Ends> ends;
    Shape shifts;  // What varies of its accesses' offsets.
  };

  template <class Visit>
  static void for_each_use(std::vector<Stage>& stages, std::vector<Use> Stage::* uses, Visit visit) {
    for (Stage& stage : stages) {
      const Shape extents = extents_of(stage.indices);
      for (Use& use : stage.*uses) visit(use, extents);
    }
  }

  void note_output(Use& use, const Shape& extents) {
    const bool is_local = std::ranges::count(locals_, use.tensor) != 0;
    View view{use.tensor, is_local ? Role::Intermediate : Role::Output, {}, {}};
    for (const Access& access : use.accesses)
      view.ends.push_back(access.is_plain() ? Ends{0, extents[access.terms[0].index] - 1}
                                            : ends_of(access, extents));
    use.tensor = add(std::move(view));
  }

  void note_input(Use& use, const Shape& extents) {
    const TensorInfo& tensor = itinerary_.tensors[use.tensor];
    View view{use.tensor,
              tensor.role == Role::Constant || tensor.role == Role::Counter ? tensor.role : Role::Input,
              {},
              {}};
    for (std::size_t d = 0; d < use.accesses.size(); ++d) {
      const Access& access = use.accesses[d];
      const bool is_shifted = !access.offset.is_fixed() && !use.fill && tensor.role != Role::Counter;
      view.shifts.push_back(is_shifted ? access.offset.without_constant() : 0);
      view.ends.push_back(is_shifted ? ends_of(access, extents) : Ends{0, tensor.shape[d] - 1});
    }
    for (const int number : numbers_[use.tensor]) {
      View& known = views_[number];
      const bool is_written = known.role == Role::Output || known.role == Role::Intermediate;
      if (!is_written && known.shifts != view.shifts) continue;
      for (std::size_t d = 0; !is_written && d < view.ends.size(); ++d) {
        known.ends[d] = {minimum(known.ends[d].first, view.ends[d].first),
                         maximum(known.ends[d].last, view.ends[d].last)};
      }
      use.tensor = number;
      return;
    }
    use.tensor = add(std::move(view));
  }

  int add(View view) {
    numbers_[view.tensor].push_back(static_cast<int>(views_.size()));
    views_.push_back(std::move(view));
    return static_cast<int>(views_.size()) - 1;
  }

  void add_tensor(const View& view, Part& part) const {
    TensorInfo& tensor = part.graph.tensors.emplace_back(itinerary_.tensors[view.tensor]);
    Place& place = part.places.emplace_back(itinerary_.place_of(view.tensor));
    for (std::size_t d = 0; d < view.ends.size(); ++d) {
      tensor.shape[d] = view.ends[d].extent();
      place.offset += tensor.layout[d].offset_of(view.ends[d].first);
    }
    // Only what lies at a fixed place can be packed at compile time.
    tensor.role = view.role == Role::Constant && !place.offset.is_fixed() ? Role::Input : view.role;
    if (tensor.role == Role::Intermediate) tensor.layout = row_major(tensor.shape);
  }

  const Itinerary& itinerary_;
  const std::vector<int>& locals_;
  std::vector<View> views_;
  std::map<int, std::vector<int>> numbers_;  // Of each tensor's views.
};

}  // namespace

int moved_counter_count(const Graph& graph) {
  std::set<int> moved;
  for (const Stage& stage : graph.stages) {
    for (const Use& use : stage.inputs) {
      if (graph.tensors[use.tensor].role == Role::Counter && graph.tensors[use.tensor].values)
        moved.insert(use.tensor);
    }
  }
  return static_cast<int>(moved.size());
}

Itinerary::Itinerary(Graph& graph, SymbolSet taken)
    : tensors(graph.tensors), taken_(taken | ((SymbolSet{1} << max_program_symbols) - 1)) {
  // A counter with no bound is taken to start past any border.
  constexpr i64 usual_start = 64;
  for (TensorInfo& tensor : tensors) {
    if (tensor.role == Role::Intermediate && !is_dense(tensor.shape, tensor.layout))
      tensor.layout = row_major(tensor.shape);
  }
  std::map<int, Size> starts;
  for (Stage& stage : graph.stages) {
    for (Use& use : stage.inputs) {
      const std::optional<ValueFacts> values = tensors[use.tensor].values;
      if (tensors[use.tensor].role != Role::Counter || !values) continue;
      const auto [start, is_new] = starts.try_emplace(use.tensor);
      if (is_new) {
        const bool is_bounded = values->least > -no_bound && values->most < no_bound;
        const i64 typical = is_bounded ? (values->least / 2) + (values->most / 2)
                                       : std::clamp(usual_start, values->least, values->most);
        start->second = new_symbol({.typical = typical, .least = values->least, .most = values->most});
        root.fetches.push_back({start->second, use.tensor, 0});
      }
      use.tensor = plain_counter(tensors);
      use.accesses[0].offset += start->second;
    }
  }
}

Size Itinerary::new_symbol(Symbol symbol) {
  symbol.number = std::countr_one(taken_);
  if (symbol.number == max_symbols)
    refuse("loops over run-time sizes may nest at most {} deep", max_symbols - max_program_symbols);
  taken_ |= SymbolSet{1} << symbol.number;
  symbol.typical = std::clamp(symbol.typical, symbol.least, symbol.most);
  return Size::of(std::move(symbol));
}

Leg Itinerary::new_loop(Size count, std::string name) {
  count = maximum(count, 0);
  const i64 last = count.most() == no_bound ? no_bound : std::max<i64>(count.most() - 1, 0);
  return {.turn = new_symbol({.typical = (count.typical() - 1) / 2, .most = last, .name = std::move(name)}),
          .count = count};
}

Size Itinerary::settle(Size extent, const Bounds& bounds, Leg& leg) {
  if (bounds.least == 0) extent = maximum(extent, 0);
  if (bounds.least > 0 && !is_at_most(1, extent) && std::ranges::count(leg.needs, extent) == 0)
    leg.needs.push_back(extent);
  if (extent.is_fixed()) return std::max(extent.fixed(), bounds.least);
  // A halo keeps its relation to its tile.
  for (const Setting& setting : leg.settings) {
    if ((extent - setting.value).is_fixed()) return setting.symbol + (extent - setting.value);
  }
  const i64 most = std::max(std::min({extent.most(), bounds.most, bounds.largest.most()}), bounds.least);
  const Size symbol = new_symbol(
      {.typical = extent.typical(), .least = std::clamp(extent.least(), bounds.least, most), .most = most});
  if (!symbol.is_fixed()) leg.settings.push_back({symbol, extent, minimum(bounds.largest, most)});
  return symbol;
}

int Itinerary::add_buffer(std::string name, DType type, const Shape& shape) {
  tensors.push_back({std::move(name), type, Role::Intermediate, shape, row_major(shape)});
  return static_cast<int>(tensors.size()) - 1;
}

int Itinerary::add_task_buffer(std::string name, DType type, const Shape& shape) {
  const int buffer = add_buffer(std::move(name), type, shape);
  Size& stride = tensors[buffer].layout[0].stride;
  // A core fetches lines that it has not asked for, from anywhere in a page.
  if (shape[0] != 1)
    stride = round_up(stride, line_bytes / bytes_of(type)) + (usual_page_bytes / bytes_of(type));
  return buffer;
}

int Itinerary::add_alias(int tensor) {
  const int alias = static_cast<int>(tensors.size());
  aliases_[alias] = place_of(tensor);
  tensors.push_back(TensorInfo(tensors[tensor]));
  return alias;
}

int Itinerary::add_slice(int tensor, int dimension, Size position) {
  const int slice = add_alias(tensor);
  TensorInfo& info = tensors[slice];
  aliases_[slice].offset += info.layout[dimension].offset_of(position);
  info.shape[dimension] = 1;
  info.layout[dimension] = {};
  return slice;
}

Place Itinerary::place_of(int tensor) const {
  const auto alias = aliases_.find(tensor);
  return alias == aliases_.end() ? Place{tensor} : alias->second;
}

void Itinerary::add_part(Leg& leg, std::vector<Stage> stages, Conditions conditions,
                         const std::vector<int>& locals) {
  leg.part = static_cast<int>(parts.size());
  parts.push_back(PartMaker(*this, locals).make(std::move(stages)));
  parts.back().graph.is_exposed = conditions == Conditions::Exposed;
}

}  // namespace kirsch::core
