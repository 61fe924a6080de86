#include "errors.h"

#include "base/error.h"

namespace kirsch::python {
namespace {

PyObject* error_type = nullptr;
PyObject* unscheduled_type = nullptr;

}  // namespace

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
  PyObject* const type = dynamic_cast<const UnscheduledSpecError*>(&error) != nullptr ? unscheduled_type
                         : dynamic_cast<const Error*>(&error) != nullptr              ? error_type
                                                                                      : PyExc_RuntimeError;
  // A message may quote a piece of the user's text that is cut within a character.
  const std::string_view message = error.what();
  PyErr_SetObject(type,
                  nb::steal(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "replace")).ptr());
}

}  // namespace kirsch::python
