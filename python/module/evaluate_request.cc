#include "evaluate_request.h"

#include <algorithm>
#include <array>

#include "errors.h"
#include "values.h"

namespace kirsch::python {
namespace {

struct Parameter {
  std::string_view name;
  nb::handle EvaluateRequest::* place =
      nullptr;  // Null for one that picks among numexpr's ways to one result.
};
constexpr auto parameters = std::to_array<Parameter>({
    {"expression", &EvaluateRequest::expression},
    {"local_dict", &EvaluateRequest::locals},
    {"global_dict", &EvaluateRequest::globals},
    {"out", &EvaluateRequest::out},
    {"order", &EvaluateRequest::order},
    {"casting", &EvaluateRequest::casting},
    {"sanitize"},
    {"ex", &EvaluateRequest::expression},
    {"truediv"},
    {"optimization"},
    {"disable_cache"},
});
constexpr Py_ssize_t most_positional = 7;

void check_casting(nb::handle casting) {
  constexpr std::array<std::string_view, 5> castings = {"no", "equiv", "safe", "same_kind", "unsafe"};
  const std::string_view name = text_of(casting, "`casting`");
  if (std::ranges::find(castings, name) == castings.end())
    core::refuse("`casting` is '{:.40}'; it must be one of no, equiv, safe, same_kind, unsafe", name);
}

// The thread's own dictionary holds (expression, out or a weak reference to it, order, casting) under this
// key.
PyObject* last_request_key() {
  static PyObject* const key = PyUnicode_InternFromString("kirsch.evaluate");
  return key;
}

// Null if there is none.
PyObject* remembered() { return PyDict_GetItem(PyThreadState_GetDict(), last_request_key()); }

}  // namespace

EvaluateRequest match_request(PyObject* const* arguments, Py_ssize_t positional, PyObject* keywords) {
  if (positional > most_positional)
    refuse_type("evaluate takes at most {} arguments by position", most_positional);
  EvaluateRequest request;
  const auto give = [&](const Parameter& parameter, PyObject* value) {
    if (parameter.place == nullptr) return;
    if (!(request.*parameter.place).is_none())
      refuse_type("evaluate's argument '{}' is given twice", parameter.name);
    request.*parameter.place = value;
  };
  for (Py_ssize_t n = 0; n < positional; ++n) give(parameters.at(n), arguments[n]);
  for (Py_ssize_t n = 0; keywords != nullptr && n < PyTuple_GET_SIZE(keywords); ++n) {
    const std::string_view name = text_of(PyTuple_GET_ITEM(keywords, n), "a keyword");
    const auto* const parameter = std::ranges::find(parameters, name, &Parameter::name);
    if (parameter == parameters.end())
      refuse_type("evaluate has no argument '{}'; variables go in local_dict", name);
    give(*parameter, arguments[positional + n]);
  }
  if (!request.casting.is_none()) check_casting(request.casting);
  return request;
}

void remember_request(const EvaluateRequest& request) {
  const bool is_weak = Py_TYPE(request.out.ptr())->tp_weaklistoffset != 0;
  const nb::object out = is_weak ? nb::weakref(request.out) : nb::borrow(request.out);
  const std::array items = {request.expression.ptr(), out.ptr(), request.order.ptr(), request.casting.ptr()};
  if (PyObject* const last = remembered();
      last != nullptr && std::equal(items.begin(), items.end(), PySequence_Fast_ITEMS(last)))
    return;
  nb::borrow(PyThreadState_GetDict())[nb::handle(last_request_key())] =
      nb::make_tuple(request.expression, out, request.order, request.casting);
}

EvaluateRequest last_request(nb::list& held) {
  if (remembered() == nullptr)
    core::refuse("re_evaluate repeats this thread's last `evaluate`, and there has been none");
  held.extend(remembered());
  const auto item = [&](int n) { return nb::handle(PyList_GET_ITEM(held.ptr(), n)); };
  if (PyWeakref_CheckRef(item(1).ptr())) held[1] = item(1)();
  return {.expression = item(0), .out = item(1), .order = item(2), .casting = item(3)};
}

}  // namespace kirsch::python
