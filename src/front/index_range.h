#pragma once

#include "front/tensor_reader.h"

namespace kirsch::core {

// The bounds of a reduction's index, as the source gives them.
struct GivenRange {
  struct Bound {
    Value value;
    bool is_reached = false;  // By `<=`.
  };
  std::string_view name;
  Offset at = 0;
  std::optional<Bound> lower;  // 0, if it is not given.
  std::optional<Bound> upper;
  std::optional<Size> subscripted;  // The extent of the dimensions that it subscripts alone.
};

// A range as an index of the statement, which runs from 0 over all that the range can be.
struct IndexRange {
  Access start;  // The source's index, less that one.
  Size extent;
  bool needs_mask = false;
  GivenRange given;  // With the checks of bounds that are data.
};

// A range of a fixed length slides with its start, and needs no mask. One that data bounds must lie within
// what it subscripts, which is checked at run time.
IndexRange place_range(GivenRange range, ValueBuilder& values, TensorReader& reader);

// Where the source's index, which has this value, is within the range; and where that is not empty.
Value mask_of(const GivenRange& range, const Access& index, ValueBuilder& values);
Value is_not_empty(const GivenRange& range, ValueBuilder& values);

}  // namespace kirsch::core
