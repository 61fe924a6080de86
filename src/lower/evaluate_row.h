#pragma once

#include <functional>

#include "lower/vector_access.h"

namespace kirsch::core {

// One vector for each of a row's.
using RowValues = SmallVector<ir::Vec, 8>;

struct RowInputs {
  std::span<TileReader* const> readers;  // By operand; null for one that is loaded on the spot.
  RowValues reduced;
  // If there is one, it gets each root's number and values as soon as they are computed.
  std::function<void(std::size_t, const RowValues&)> take_root = nullptr;
};

// Computes `roots` of a formula of primitives on a row. The row's vectors are interleaved, node by node, so
// that their dependency chains overlap, and what is the same in every lane is computed once.
std::vector<RowValues> evaluate_row(FunctionBuilder& builder, const Formula& formula,
                                    const std::vector<NodeId>& roots, const VectorRow& row,
                                    const RowInputs& inputs);

}  // namespace kirsch::core
