#pragma once

#include <nanobind/nanobind.h>

namespace kirsch::python {

namespace nb = nanobind;

// Where `evaluate` finds names: in the locals, and then in the globals. Each that is None is its caller's.
class Variables {
 public:
  Variables(nb::handle locals, nb::handle globals);
  Variables(const Variables&) = delete;
  Variables& operator=(const Variables&) = delete;
  ~Variables();

  // Null if there is none.
  [[nodiscard]] nb::object find(nb::handle name) const;

 private:
  nb::object locals_;
  nb::handle globals_;
  bool are_callers_ = false;
};

}  // namespace kirsch::python
