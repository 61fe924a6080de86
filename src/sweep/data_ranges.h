#pragma once

#include "sweep/itinerary.h"

namespace kirsch::core {

// Data that a term compares with an index of its reduction, and that depends on one parallel index alone: the
// `start[i]` and `start[i + 1]` of a sparse row.
struct DataBound {
  NodeId test = no_node;
  int side = 0;  // Of the test, on which the data is.
  Ends counted;  // What the other side runs through.
  bool is_upper = false;
};
std::vector<DataBound> data_bounds_of(const Stage& stage, int index, const std::vector<TensorInfo>& tensors);

// A stage that stores a bound for each position of the index, clamped to where it still decides the same.
Stage store_bound(const Stage& stage, int index, const DataBound& bound, Itinerary& itinerary);

// The stage with each bound a symbol, which `leg` fetches from the tensors at `position`. Regions can cut at
// those.
Stage with_bounds_fetched(const Stage& stage, int index, const std::vector<std::pair<DataBound, int>>& stored,
                          Size position, Leg& leg, Itinerary& itinerary);

}  // namespace kirsch::core
