#pragma once

// Kirsch's C++ API.
//
//   kirsch::Kernel kernel = kirsch::compile(kirsch::Program::kir(source, {{"M", 64}}));
//   kernel({kirsch::View(x, {64, 768}), kirsch::View(y, {64, 3072})});

#include <kirsch/impl.hpp>
#include <kirsch/kernel.hpp>
#include <kirsch/program.hpp>
#include <kirsch/tensor.hpp>
#include <kirsch/types.hpp>
