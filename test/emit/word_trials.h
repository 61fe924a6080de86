#pragma once

#include <span>

#include "emit/trial.h"
#include "graph/dot.h"

// Trials of words that hold groups of narrow integers. The parameters are as in trials.h.
namespace kirsch::core {

// These dot products, AddHalves, and WidenBytes of every kind of source.
void add_word_operations(Trial& trial, int vector_bytes, std::span<const Dot> dots, double share = 1);

// A register tile of a quantised matmul.
struct DotTile {
  Dot dot = Dot::Vpmaddwd;
  int rows = 6;
  int columns = 2;
  bool widens_weights = false;
  // Each block's integer sums are scaled, and added to sums of f32.
  bool has_blocks = false;
};
void add_dot_tile(Trial& trial, int vector_bytes, const DotTile& tile);

}  // namespace kirsch::core
