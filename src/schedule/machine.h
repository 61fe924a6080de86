#pragma once

#include "search/space.h"

// Each kind of machine's cost model and search space.
namespace kirsch::core {

// Both keep a reference to the target.
std::unique_ptr<CostModel> make_cost_model(const Target& target);
std::unique_ptr<SearchSpace> make_search_space(const Target& target, const SearchOptions& options);

}  // namespace kirsch::core
