#pragma once

#include <chrono>
#include <functional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/interrupts.h"

// The one runner for passes over Graphs and over vector IR.
namespace kirsch::core {

template <class Program>
struct Pass {
  std::string_view name;
  Program (*run)(Program);
};

struct PassReport {
  std::string_view name;
  double seconds = 0;
  std::string text;  // The program after the pass.
};

// Empty unless someone asked to see the passes.
using PassLog = std::function<void(const PassReport&)>;

// Runs `make`, which gives a Graph or an IR module, as the pass called `name`. The result is verified, and a
// breach names the pass.
template <class Make>
auto run_pass(std::string_view name, const PassLog& log, Make make) {
  poll_for_interrupt();
  const auto start = std::chrono::steady_clock::now();
  auto program = make();
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  if (log) log({name, taken.count(), print(program)});
  try {
    verify(program);
  } catch (const std::logic_error& breach) {
    throw std::logic_error(fmt::format("{}\nThe pass `{}` made it.", breach.what(), name));
  }
  return program;
}

template <class Program>
Program run_passes(Program program, std::span<const Pass<Program>> passes, const PassLog& log) {
  for (const Pass<Program>& pass : passes)
    program = run_pass(pass.name, log, [&] { return pass.run(std::move(program)); });
  return program;
}

}  // namespace kirsch::core
