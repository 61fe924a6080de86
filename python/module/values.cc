#include "values.h"

#include <limits>

#include "errors.h"

namespace kirsch::python {

using core::i64;
using core::refuse;

std::string_view text_of(nb::handle object, std::string_view name) {
  if (!PyUnicode_Check(object.ptr()))
    refuse_type("{} must be a str, not {}", name, Py_TYPE(object.ptr())->tp_name);
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(object.ptr(), &size);
  if (text != nullptr) return {text, static_cast<std::size_t>(size)};
  PyErr_Clear();
  refuse("{} is not valid Unicode", name);
}

i64 integer_from(nb::handle object, std::string_view name) {
  const nb::object index = nb::steal(PyBool_Check(object.ptr()) ? nullptr : PyNumber_Index(object.ptr()));
  const i64 value = index.is_valid() ? PyLong_AsLongLong(index.ptr()) : 0;
  if (index.is_valid() && PyErr_Occurred() == nullptr) return value;
  PyErr_Clear();
  refuse("{} must be an integer of at most 64 bits, not {:.40}", name, nb::repr(object).c_str());
}

int thread_count_from(nb::handle count) {
  if (count.is_none()) return 0;
  const i64 value = integer_from(count, "the number of threads");
  if (value < 1 || value > std::numeric_limits<int>::max())
    refuse("{} is not a number of threads; None gives the default", value);
  return static_cast<int>(value);
}

}  // namespace kirsch::python
