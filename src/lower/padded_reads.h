#pragma once

#include "lower/vector_access.h"

namespace kirsch::core {

// Loads some lanes of a vector into its first argument. The others become zero.
using LaneLoader = std::function<void(ir::Vec result, const ir::Lanes& lanes)>;

// The active lanes of one vector of an operand, less those that are known to be padding; nothing if all are.
std::optional<ir::Lanes> inside_lanes(const VectorRow& row, int operand, int vector);

// That vector, with its fill in the lanes that are padding. What its guards say is found out at run time.
ir::Vec read_padded(FunctionBuilder& builder, const VectorRow& row, int operand, int vector,
                    const LaneLoader& load);

}  // namespace kirsch::core
