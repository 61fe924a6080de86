#pragma once

#include <kirsch/kernel.hpp>

#include "arrays.h"

// Calls from Python. Each converts its arguments, and releases the GIL to compile and run.
namespace kirsch::python {

// For Options::poll: raises the exception of a signal that has come, such as KeyboardInterrupt.
void check_signals();

// The UTF-8 of a str, which lasts as long as the str does.
std::string_view text_of(nb::handle object, std::string_view name);

nb::object call_with_arrays(const Kernel& kernel, const nb::args& inputs, const nb::kwargs& keywords);

// The Impl that such a call runs.
Impl schedule_for_arrays(const Kernel& kernel, const nb::args& inputs, const nb::kwargs& keywords);

nb::object evaluate_expression(nb::handle expression, nb::handle variables, nb::handle out);

// `order` is NumPy's letter for the layout of a new output.
nb::object evaluate_einsum(nb::handle subscripts, const nb::tuple& operands, nb::handle out, nb::handle type,
                           char order);

}  // namespace kirsch::python
