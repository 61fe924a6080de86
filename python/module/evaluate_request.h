#pragma once

#include <nanobind/nanobind.h>

// The arguments of `evaluate`, which are numexpr's, and each thread's last ones, for `re_evaluate`.
namespace kirsch::python {

namespace nb = nanobind;

// One that was not given is None.
struct EvaluateRequest {
  nb::handle expression = Py_None;
  nb::handle locals = Py_None;
  nb::handle globals = Py_None;
  nb::handle out = Py_None;
  nb::handle order = Py_None;
  nb::handle casting = Py_None;
};

// From a vectorcall. nanobind's matching of this many keywords would take as long as a small kernel's whole
// call.
EvaluateRequest match_request(PyObject* const* arguments, Py_ssize_t positional, PyObject* keywords);

// It keeps neither the variables nor, if that takes a weak reference, `out` alive.
void remember_request(const EvaluateRequest& request);

// The last one remembered, with no variables. Its objects last as long as `held`.
EvaluateRequest last_request(nb::list& held);

}  // namespace kirsch::python
