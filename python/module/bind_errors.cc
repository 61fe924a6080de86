#include "base/error.h"
#include "bindings.h"

namespace kirsch::python {

namespace nb = nanobind;

void bind_errors(nb::module_& module) {
  const auto define = [&](const char* name, const char* doc, PyObject* base) {
    PyObject* const type =
        PyErr_NewExceptionWithDoc(fmt::format("kirsch.{}", name).c_str(), doc, base, nullptr);
    module.attr(name) = nb::handle(type);
    return type;
  };
  static PyObject* const error =
      define("Error", "Kirsch refuses its input. The message names the cause.", PyExc_ValueError);
  static PyObject* const unscheduled =
      define("UnscheduledSpecError",
             "An Impl has a hole, overfills a level, or has a leaf that its target lacks.", error);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    // A message may quote a piece of the user's text that is cut within a character.
    const auto raise = [](PyObject* type, std::string_view message) {
      PyErr_SetObject(type,
                      nb::steal(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "replace")).ptr());
    };
    try {
      std::rethrow_exception(thrown);
    } catch (const UnscheduledSpecError& refusal) {
      raise(unscheduled, refusal.what());
    } catch (const Error& refusal) {
      raise(error, refusal.what());
    } catch (const std::bad_alloc&) {
      raise(error, "out of memory");
    }
  });
}

}  // namespace kirsch::python
