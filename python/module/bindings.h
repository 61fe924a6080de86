#pragma once

#include <nanobind/nanobind.h>

// Each adds its part of kirsch._core to the module, and is in the file of its name.
namespace kirsch::python {

void bind_tensor(nanobind::module_& module);
// Impl and Node.
void bind_impl(nanobind::module_& module);
void bind_selection(nb::module_& module);
void bind_sizes(nb::module_& module);
void bind_torch(nb::module_& module);
void bind_kernel(nanobind::module_& module);
// Options, and what starts a kernel or a schedule.
void bind_programs(nanobind::module_& module);
// `evaluate` and `einsum`.
void bind_array_functions(nanobind::module_& module);

}  // namespace kirsch::python
