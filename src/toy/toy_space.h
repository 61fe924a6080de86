#pragma once

#include "search/space.h"

namespace kirsch::core {

std::unique_ptr<SearchSpace> make_toy_space(const Target& target, SearchOptions::TileSizes sizes);

}  // namespace kirsch::core
