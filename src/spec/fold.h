#pragma once

#include "spec/spec_builder.h"

namespace kirsch::core {

// A graph whose tensors have places. Specs are cut from it, and a Compose unfolds into one.
struct PlacedGraph {
  Graph graph;
  std::vector<Placement> placements;  // For each tensor.
  // The tensors, in rising order, that are parts of another and have no traffic of their own.
  std::vector<int> twins = {};
  // Whether deep padding is tested at each read. Otherwise every depth of it is a body, as chains that take
  // neither `expose` nor `narrow` nor an itinerary expect.
  bool tests_deep_padding = false;
};

// For each tensor, the first and the last stage that use it; -1 if none does.
struct Lifetime {
  int first_stage = -1;
  int last_stage = -1;
};
std::vector<Lifetime> lifetimes_of(const Graph& graph);

// The Spec of one stage, or the Compose of several. Bindings are from the graph's tensors' first elements.
// A Spec has no order and no position, so one stage is a Compose too if it recurs, or if it awaits the step
// `winograd`, or if the Graph is exposed and the stage has conditions or is still to be narrowed.
Piece fold(const PlacedGraph& placed, const std::vector<Lifetime>& lifetimes, StageRange range, int threads);

// A Compose's tile as a graph of its own. Tensor n is the part of operand n that is not padding, and
// starts `offsets[n]` elements past that operand's address. Intermediates have no place yet.
struct Unfolded {
  PlacedGraph placed;
  std::vector<Size> offsets;
};
// Counters are placed, if the Graph is exposed or this is asked for: those that no loop has moved are
// replaced by one that starts from 0.
enum class Counters : std::uint8_t { AsTheyAre, Placed };
Unfolded unfold(const Spec& spec, Counters counters = Counters::AsTheyAre);

// Whether two uses of a tensor differ only by a few positions.
bool are_near(const Use& a, const Use& b);

// What fold's two cases share: an operand for a use of a tensor, with its binding and a name of its own.
class OperandList {
 public:
  enum class Padding : std::uint8_t { Counted, TestedIfDeep };
  OperandList(const PlacedGraph& placed, Shape sizes, Padding padding)
      : placed_(placed), sizes_(std::move(sizes)), padding_(padding) {}
  OperandView& add(const Use& use, Role role);
  // Adds the guards of all the inputs, which come first.
  void add_guards();
  Piece finish(Operation operation, std::vector<std::string> index_names, int threads);

 private:
  void name_next(const std::string& name);
  Overhang overhang_of(const Access& access, const TensorInfo& tensor, std::size_t dimension);

  const PlacedGraph& placed_;
  Shape sizes_;
  Padding padding_;
  std::vector<std::pair<Access, std::string>> guards_;  // Those that are still to be added, with their names.
  std::vector<OperandView> views_;
  Piece piece_;
  std::unordered_map<std::string, int> name_counts_;
};

Piece compose(const PlacedGraph& placed, const std::vector<Lifetime>& lifetimes, StageRange range,
              int threads);

}  // namespace kirsch::core
