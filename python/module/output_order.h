#pragma once

#include <nanobind/nanobind.h>

#include <kirsch/tensor.hpp>
#include <string_view>

// The layout of a new result, by NumPy's `order`. Each is a View of no memory.
namespace kirsch::python {

// Refuses anything but C, F, A or K, in either case, or None for K.
char order_from(nanobind::handle order);

View layout_for_expression(char order, const Tensor& output, std::span<const View> inputs);
View layout_for_einsum(char order, const Tensor& output, std::span<const View> inputs,
                       std::string_view subscripts);

}  // namespace kirsch::python
