#pragma once

#include <nanobind/nanobind.h>

#include <exception>
#include <string_view>

#include "base/error.h"

namespace kirsch::python {

namespace nb = nanobind;

// A refusal for which NumPy or numexpr raises some other exception than a ValueError. In Python it is both.
class AlsoError : public Error {
 public:
  enum class Kind : std::uint8_t { Type, Key, Syntax };
  AlsoError(Kind kind, const std::string& message) : Error(message), kind_(kind) {}
  [[nodiscard]] Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

template <class... Args>
[[noreturn]] void refuse_type(fmt::format_string<Args...> format, Args&&... args) {
  throw AlsoError(AlsoError::Kind::Type, fmt::format(format, std::forward<Args>(args)...));
}

// Turns the pending Python exception into a refusal, unless it is one like KeyboardInterrupt.
[[noreturn]] void refuse_pending(std::string_view what);

// Defines Error and UnscheduledSpecError, and has every bound function raise them.
void bind_errors(nb::module_& module);

// Makes `error` Python's pending exception. One that is no refusal is Kirsch's own fault: a RuntimeError.
void set_python_error(const std::exception& error);

// For a function that Python calls without nanobind in between: the object that `body` returns, or null with
// its exception pending.
template <class Body>
PyObject* result_for_python(Body body) {
  try {
    return body().release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    set_python_error(error);
  }
  return nullptr;
}

}  // namespace kirsch::python
