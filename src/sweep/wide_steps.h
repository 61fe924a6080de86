#pragma once

#include "graph/passes/stage_builder.h"

namespace kirsch::core {

// A recurrence of scalars whose result is the last one, times any constant, combined with a cheap term. The
// results of a wide step then wait only for those before it.
class WideStep {
 public:
  static std::optional<WideStep> of(const Stage& stage, const std::vector<TensorInfo>& tensors,
                                    int vector_bytes);

  // Whether a stage would have wide steps if this node, its term, were read from memory, and has none now.
  static bool needs_stored(const Stage& stage, NodeId term);

  [[nodiscard]] i64 width() const { return width_; }
  // The stage at `width()` positions from this one. It reads its own tensor as `earlier`.
  [[nodiscard]] Stage at(Size position, int earlier, std::vector<TensorInfo>& tensors) const;

 private:
  WideStep(Stage stage, Stage term, double factor, i64 width)
      : stage_(std::move(stage)), term_(std::move(term)), factor_(factor), width_(width) {}

  // Where no order rounds:  y[i] = y[i - 8] + (x[i - 7] + ... + x[i])
  NodeId by_windows(StageBuilder& builder, Size position, Use earlier) const;
  // Otherwise each lane adds the step's terms up to its own, in turn, so that a sum of positive terms never
  // falls:
  //   y[8 * n + l] = y[8 * n - 1] + (x[8 * n] + ... + x[8 * n + l])
  NodeId by_prefixes(StageBuilder& builder, Size position, Use earlier, int counter) const;

  Stage stage_;
  Stage term_;
  double factor_;
  i64 width_;
};

}  // namespace kirsch::core
