#pragma once

#include "api/internals.h"
#include "driver/recipe.h"

namespace kirsch::core {

kirsch::Impl start_impl(Recipe recipe);
kirsch::Impl extend_impl(const kirsch::Impl& impl, const std::vector<Step>& steps);

// `step`, then the steps of its children.
kirsch::Node make_node(const Step& step, const std::vector<kirsch::Node>& children);

}  // namespace kirsch::core
