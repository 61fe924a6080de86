#pragma once

#include <optional>

#include "graph/graph.h"

namespace kirsch::core {

// Those of a tensor of integers of up to 32 bits, in which any gaps count as values. The totals are
// infinite for a large one, since only a short sum can gain from them.
std::optional<ValueFacts> value_facts_of(const void* first, const TensorInfo& tensor);

}  // namespace kirsch::core
