#include "errors.h"

#include <array>

namespace kirsch::python {
namespace {

PyObject* error_type = nullptr;
PyObject* unscheduled_type = nullptr;
std::array<PyObject*, 3> also_types{};  // By AlsoError::Kind.

PyObject* type_for(const std::exception& error) {
  if (const auto* also = dynamic_cast<const AlsoError*>(&error))
    return also_types.at(static_cast<std::size_t>(also->kind()));
  if (dynamic_cast<const UnscheduledSpecError*>(&error) != nullptr) return unscheduled_type;
  return dynamic_cast<const Error*>(&error) != nullptr ? error_type : PyExc_RuntimeError;
}

}  // namespace

void refuse_pending(std::string_view what) {
  nb::python_error error;
  if (!error.matches(PyExc_Exception)) throw std::move(error);
  if (error.matches(PyExc_TypeError)) refuse_type("{}: {}", what, nb::str(error.value()).c_str());
  core::refuse("{}: {}", what, nb::str(error.value()).c_str());
}

void bind_errors(nb::module_& module) {
  const auto define = [&](const char* name, const char* doc, PyObject* base) {
    PyObject* const type =
        PyErr_NewExceptionWithDoc(fmt::format("kirsch.{}", name).c_str(), doc, base, nullptr);
    module.attr(name) = nb::handle(type);
    return type;
  };
  error_type = define("Error", "Kirsch refuses its input. The message names the cause.", PyExc_ValueError);
  unscheduled_type =
      define("UnscheduledSpecError",
             "An Impl has a hole, overfills a level, or has a leaf that its target lacks.", error_type);
  const auto define_also = [&](const char* name, auto*... others) {
    // A KeyError would print its message in quotes.
    nb::dict members;
    members["__str__"] = nb::handle(PyExc_Exception).attr("__str__");
    // The first base initialises it, and a SyntaxError that has not done so shows no message in a traceback.
    const nb::tuple bases = nb::make_tuple(nb::handle(others)..., nb::handle(error_type));
    PyObject* const type =
        PyErr_NewException(fmt::format("kirsch._core.{}", name).c_str(), bases.ptr(), members.ptr());
    module.attr(name) = nb::handle(type);
    return type;
  };
  // numexpr raises a TypeError for some text, such as `a and b`.
  also_types = {define_also("WrongTypeError", PyExc_TypeError),
                define_also("UndefinedNameError", PyExc_KeyError),
                define_also("ExpressionError", PyExc_SyntaxError, PyExc_TypeError)};
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const std::exception& error) {
      set_python_error(error);
    }
  });
}

void set_python_error(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr)
    return PyErr_SetString(error_type, "out of memory");
  // A message may quote a piece of the user's text that is cut within a character.
  const std::string_view message = error.what();
  PyErr_SetObject(type_for(error),
                  nb::steal(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "replace")).ptr());
}

}  // namespace kirsch::python
