#pragma once

#include <kirsch/kernel.hpp>

namespace kirsch::core {

constexpr int saved_kernel_version = 2;

// Kernel::load, with the `poll` of Options.
Kernel load_kernel(std::string_view saved, std::function<void()> poll);

}  // namespace kirsch::core
