#pragma once

#include <map>

#include "graph/graph.h"
#include "sweep/leg.h"

namespace kirsch::core {

// What buffers and their rows are aligned to, whatever the target.
constexpr i64 line_bytes = 64;
constexpr i64 usual_page_bytes = 4096;

// Where a tensor's first element is: so many elements past that of another, which has memory of its own.
struct Place {
  int source = 0;
  Size offset = 0;
};

// An ordinary Graph over views of the itinerary's tensors. To it, a recurrence's earlier steps are inputs,
// and a region's share of a result is a whole output.
struct Part {
  Graph graph;
  std::vector<Place> places;  // For each of its tensors. Its intermediates and counters have none.
};

// A Graph restated as parts, and the legs that run them. Unlike stages, parts may write one tensor between
// them, and run many times. The steps `regions`, `sweep`, `recur` and `scatter` each make one.
class Itinerary {
 public:
  // It takes the Graph's tensors, and gives the counters that start at run time a symbol for that. Its
  // symbols are none of `taken`.
  Itinerary(Graph& graph, SymbolSet taken);

  std::vector<TensorInfo> tensors;
  std::vector<Part> parts;
  Leg root;
  // The bytes that a thread touches between two uses of an element, for tensors of which the loops alone do
  // not show it; and the traffic with a farther level that this leaves.
  std::map<int, double> reuse_bytes;
  double far_bytes = 0;

  // The symbols that are made while it lives are free again afterwards.
  class Scope {
   public:
    explicit Scope(Itinerary& itinerary) : itinerary_(itinerary), taken_(itinerary.taken_) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { itinerary_.taken_ = taken_; }

   private:
    Itinerary& itinerary_;
    SymbolSet taken_;
  };

  // The number is its own choice.
  Size new_symbol(Symbol symbol);
  // A leg of that many turns, or of none if the count is negative. Its typical turn is the middle one.
  Leg new_loop(Size count, std::string name);

  // What a part may have for an extent. One that varies gets a symbol in `leg`, by which memory can be
  // planned. The leg is skipped unless it is at least `least`, which is 0 or 1.
  struct Bounds {
    i64 least = 1;
    i64 most = no_bound;
    Size largest;
  };
  Size settle(Size extent, const Bounds& bounds, Leg& leg);

  // A dense intermediate.
  int add_buffer(std::string name, DType type, const Shape& shape);
  // One whose first dimension is the tasks', which share no page.
  int add_task_buffer(std::string name, DType type, const Shape& shape);
  // Another name for a tensor's memory, or with `dimension` for one position along that.
  int add_alias(int tensor);
  int add_slice(int tensor, int dimension, Size position);
  [[nodiscard]] Place place_of(int tensor) const;

  // Makes `leg` run these stages. Their outputs may have offsets. `locals` are tensors that only they touch.
  enum class Conditions : std::uint8_t { Settled, Exposed };
  void add_part(Leg& leg, std::vector<Stage> stages, Conditions conditions,
                const std::vector<int>& locals = {});

 private:
  SymbolSet taken_;
  std::map<int, Place> aliases_;
};

// The counters that start at run time, each of which takes a symbol.
int moved_counter_count(const Graph& graph);

}  // namespace kirsch::core
