#pragma once

#include "sweep/simplify_within.h"

namespace kirsch::core {

// The positions of one index that are at least each of `begins`, and below each of `ends`.
struct Interval {
  Shape begins;
  Shape ends;

  [[nodiscard]] Size begin() const;
  [[nodiscard]] Size end() const;
  // It may be negative.
  [[nodiscard]] Size extent() const { return end() - begin(); }
  // A bound on that, which is often far below its own.
  [[nodiscard]] i64 most_positions() const;
};

// A box of a stage's index space, and the stage as it is there, with its indices still whole.
struct Region {
  Simplified simplified;
  std::vector<Interval> box;

  [[nodiscard]] const Stage& stage() const { return simplified.stage; }
  [[nodiscard]] Constraints constraints() const;
};

Region whole_region(const Stage& stage, std::vector<TensorInfo>& tensors, Simplifying how = {});
// The part of a region in which an index is within an interval, unless that is sure to be empty.
std::optional<Region> part_of(const Region& region, int index, const Interval& interval,
                              std::vector<TensorInfo>& tensors, Simplifying how = {});

// Cuts along `indices`, one bit each, wherever that settles a condition. The regions come in the order of the
// index space. The largest are cut first, and those that are left when there are too many keep their tests.
//
// A condition on several indices, such as a window's `i + r < N`, cuts the one that moves it most: into the
// part where it holds, that where it fails, and a band between them that goes on testing.
std::vector<Region> cut_regions(Region whole, u64 indices, std::vector<TensorInfo>& tensors,
                                Simplifying how = {});

// Whether regions are cut at the ends of padded reads too. A reduction's register tiles take shallow padding
// better than thin regions would.
bool cuts_padding(const Stage& stage, const std::vector<TensorInfo>& tensors);

// Whether a formula compares an index, or does anything else to one that a region could settle.
bool has_conditions(const Stage& stage, const std::vector<TensorInfo>& tensors);

// Whether regions would settle any of those.
bool is_changed_by_regions(const Stage& stage, std::vector<TensorInfo>& tensors);

u64 parallel_indices(const Stage& stage);
// The stage at `extent` positions of an index from `begin`, which it counts from 0.
[[nodiscard]] Stage shifted(Stage stage, int index, Size begin, Size extent);

// Whether its term is the reduction's identity.
bool adds_nothing(const Stage& stage);

}  // namespace kirsch::core
