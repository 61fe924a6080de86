#pragma once

#include <functional>

#include "sweep/plan_steps.h"
#include "sweep/recurrence.h"

namespace kirsch::core {

// The rows of a recurrence: the outermost dimension of each tensor, its steps aside. Its columns are the
// next.
struct Rows {
  std::vector<int> indices;  // For each stage.
  i64 radius = 0;            // No stage reads a row that is farther from its own.
  i64 unit = 1;              // The rows in a line. The radius is a multiple of it.
  Size extent = 0;           // The largest.
};
enum class Across : std::uint8_t { Rows, Columns };
std::optional<Rows> rows_of(const Recurrence& recurrence, std::vector<TensorInfo>& tensors,
                            Across across = Across::Rows);

// What a stage's part covers in a wave, along one of its indices. They are symbols, which each wave sets.
struct WaveSpan {
  int index = 0;
  Size first;
  Size count;
};
// Makes the part of a stage, by its number, at the step that `position` stands for. It is -1 if it has none.
using WavePartMaker = std::function<Leg(int stage, Size position, std::span<const WaveSpan> spans)>;

// The legs that take the steps from `begin` up to `end` in waves. The axes are the rows, and the columns if
// there are strips.
Leg plan_waves(const Recurrence& recurrence, std::span<const Rows> axes, Ends steps, Waves waves,
               Itinerary& itinerary, const WavePartMaker& make_part);

}  // namespace kirsch::core
