#pragma once

#include <nanobind/nanobind.h>

#include <exception>

namespace kirsch::python {

namespace nb = nanobind;

// Defines Error and UnscheduledSpecError, and has every bound function raise them.
void bind_errors(nb::module_& module);

// Makes `error` Python's pending exception. One that is no refusal is Kirsch's own fault: a RuntimeError.
void set_python_error(const std::exception& error);

}  // namespace kirsch::python
