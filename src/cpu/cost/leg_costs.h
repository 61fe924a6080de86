#pragma once

#include "cost/model.h"

namespace kirsch::core {

// `settle`, for a pipeline with legs: their turns, calls and forks, and the traffic that no part is charged.
double settle_legs(const Residences& outer, const Expansion& expansion, const Target& target,
                   std::span<Residences> inner);

}  // namespace kirsch::core
