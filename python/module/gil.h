#pragma once

#include <nanobind/nanobind.h>

#include <chrono>

namespace kirsch::python {

namespace nb = nanobind;

template <class Body>
auto without_gil(Body body) {
  const nb::gil_scoped_release unlocked;
  return body();
}

// For Options::poll: raises the exception of a signal that has come, such as KeyboardInterrupt.
inline void check_signals() {
  // Taking the GIL can mean waiting out another thread's turn, so it is done seldom.
  thread_local std::chrono::steady_clock::time_point next;
  if (std::chrono::steady_clock::now() < next) return;
  const nb::gil_scoped_acquire locked;
  next = std::chrono::steady_clock::now() + std::chrono::milliseconds(50);
  if (PyErr_CheckSignals() < 0) nb::raise_python_error();
}

}  // namespace kirsch::python
