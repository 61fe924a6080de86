#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

#include <chrono>

namespace kirsch::python {

namespace nb = nanobind;

// Calls `body`, which takes the GIL or may give it up for a while. Once the interpreter is ending, Python up
// to 3.13 answers a daemon thread that asks for the GIL with pthread_exit, whose unwinding aborts the process
// at the first destructor or `noexcept`. Such a thread sleeps here instead, until the process ends.
template <class Body>
auto parking_at_exit(Body body) {
  try {
    return body();
  } catch (const abi::__forced_unwind&) {
    while (true) pause();
  }
}

// A call into Python, where the GIL may change hands.
template <class... Handles>
nb::object call_method(nb::handle object, const char* name, const Handles&... arguments) {
  const nb::str method(name);
  PyObject* const result = parking_at_exit(
      [&] { return PyObject_CallMethodObjArgs(object.ptr(), method.ptr(), arguments.ptr()..., nullptr); });
  if (result == nullptr) nb::raise_python_error();
  return nb::steal(result);
}

class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    parking_at_exit([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

class HeldGil {
 public:
  HeldGil() = default;
  HeldGil(const HeldGil&) = delete;
  HeldGil& operator=(const HeldGil&) = delete;
  ~HeldGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = parking_at_exit(PyGILState_Ensure);
};

template <class Body>
auto without_gil(Body body) {
  const ReleasedGil unlocked;
  return body();
}

// For Options::poll: raises the exception of a signal that has come, such as KeyboardInterrupt.
inline void check_signals() {
  // Taking the GIL can mean waiting out another thread's turn, so it is done seldom.
  thread_local std::chrono::steady_clock::time_point next;
  if (std::chrono::steady_clock::now() < next) return;
  const HeldGil locked;
  next = std::chrono::steady_clock::now() + std::chrono::milliseconds(50);
  if (PyErr_CheckSignals() < 0) nb::raise_python_error();
}

}  // namespace kirsch::python
