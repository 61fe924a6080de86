#pragma once

#include <nanobind/nanobind.h>

#include <string_view>

#include "base/arithmetic.h"

// From Python's strings and integers. `name` is what a refusal calls the object.
namespace kirsch::python {

namespace nb = nanobind;

// The UTF-8 of a str, which lasts as long as the str does.
std::string_view text_of(nb::handle object, std::string_view name);

// Anything that can be an index, but a bool.
core::i64 integer_from(nb::handle object, std::string_view name);

// None gives 0, which means the default.
int thread_count_from(nb::handle count);

}  // namespace kirsch::python
