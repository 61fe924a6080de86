#pragma once

#include "cost/model.h"

namespace kirsch::core {

std::unique_ptr<CostModel> make_toy_model(const Target& target);

}  // namespace kirsch::core
