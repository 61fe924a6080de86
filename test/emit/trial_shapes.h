#pragma once

#include "emit/trials.h"

// The types, numbers of lanes and ranges of lanes that trials go through.
namespace kirsch::core {

void for_each_shape(int vector_bytes, Widths widths, const std::function<void(DType, int)>& visit);

// A store would hide wrong bits above a short value, so this expects it as a wider type, if there is room.
void expect_extended(Trial& trial, ir::Vec x, int vector_bytes, const std::string& label);

// A range of lanes, and where it really starts and ends.
struct ActiveLanes {
  ir::Lanes lanes;
  int first;
  int end;
};

ActiveLanes random_lanes(Trial& trial, int count);

}  // namespace kirsch::core
