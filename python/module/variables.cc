#include "variables.h"

#include <frameobject.h>

#include "errors.h"
#include "gil.h"

namespace kirsch::python {
namespace {

nb::handle checked_mapping(nb::handle mapping) {
  if (PyDict_Check(mapping.ptr()) || nb::hasattr(mapping, "keys")) return mapping;
  refuse_type("the variables must be a mapping from names to arrays, not {}",
              Py_TYPE(mapping.ptr())->tp_name);
}

// Null in a thread that runs no Python function.
nb::object callers_locals() {
  if (PyEval_GetFrame() == nullptr) return {};
#if PY_VERSION_HEX >= 0x030D0000
  return nb::steal(PyEval_GetFrameLocals());
#else
  return nb::borrow(PyEval_GetLocals());
#endif
}

// Before Python 3.13, a function's frame keeps the copy that was made of its locals, and so keeps their
// values alive. This empties it of them, unless the function holds it too, as `locals()`. What `exec` put
// there stays.
void release_copied_locals([[maybe_unused]] nb::handle locals) noexcept {
#if PY_VERSION_HEX < 0x030D0000
  if (Py_REFCNT(locals.ptr()) > 2) return;
  PyCodeObject* const code = PyFrame_GetCode(PyEval_GetFrame());
  const nb::object held = nb::steal(reinterpret_cast<PyObject*>(code));
  if ((code->co_flags & CO_OPTIMIZED) == 0 || !PyDict_CheckExact(locals.ptr())) return;
  const nb::error_scope pending;
  const auto remove = [&](PyObject* names) {
    for (const nb::handle name : nb::borrow<nb::tuple>(names)) {
      if (PyDict_Contains(locals.ptr(), name.ptr()) == 1) PyDict_DelItem(locals.ptr(), name.ptr());
    }
  };
#if PY_VERSION_HEX >= 0x030B0000
  remove(code->co_localsplusnames);
#else
  for (PyObject* names : {code->co_varnames, code->co_cellvars, code->co_freevars}) remove(names);
#endif
#endif
}

}  // namespace

Variables::Variables(nb::handle locals, nb::handle globals)
    : globals_(globals.is_none() ? nb::handle(PyEval_GetGlobals()) : checked_mapping(globals)),
      are_callers_(locals.is_none()) {
  locals_ = are_callers_ ? callers_locals() : nb::borrow(checked_mapping(locals));
}

Variables::~Variables() {
  if (are_callers_ && locals_.is_valid()) release_copied_locals(locals_);
}

nb::object Variables::find(nb::handle name) const {
  for (PyObject* scope : {locals_.ptr(), globals_.ptr()}) {
    if (scope == nullptr) continue;
    if (PyObject* value = parking_at_exit([&] { return PyObject_GetItem(scope, name.ptr()); }))
      return nb::steal(value);
    if (PyErr_ExceptionMatches(PyExc_KeyError) == 0) nb::raise_python_error();
    PyErr_Clear();
  }
  return {};
}

}  // namespace kirsch::python
