#pragma once

#include <nanobind/nanobind.h>

#include <kirsch/tensor.hpp>
#include <optional>
#include <string_view>

#include "base/arithmetic.h"

// Between Python objects and Views. All of it needs the GIL, and `name` is what a refusal calls the object.
namespace kirsch::python {

namespace nb = nanobind;

void import_numpy();

struct Array {
  View view;
  nb::object owner;  // Keeps the memory alive.
};

// A NumPy array, or anything with DLPack or the buffer protocol, as it is. Whatever else NumPy can make an
// array of is converted, as is an array in the other byte order. A Python number, or a list of them, becomes
// `wanted` if that is their kind of type.
Array read_array(nb::handle object, std::string_view name, std::optional<DType> wanted = std::nullopt);
// Never a copy.
Array written_array(nb::handle object, std::string_view name);

// Whether `out` is a NumPy array of another type, byte order or shape than the result's.
bool needs_conversion(nb::handle out, const Tensor& result);
// Casts and broadcasts `result` into it, as numpy.copyto does. A `casting` of None is "same_kind".
void convert_into(nb::handle out, nb::handle result, nb::handle casting);

// A NumPy array whose first element is 64-byte aligned. It is zeroed if `has_padding` or if it has gaps.
Array new_array(const View& like, bool has_padding);

// Writes a Python bool, int, float or complex as `type`, in one word or two. Refuses one that does not fit.
void write_scalar(nb::handle number, DType type, std::string_view name, core::u64* words);

// `kind` is NumPy's letter.
std::optional<DType> dtype_of_kind(char kind, core::i64 bytes);
View view_with(void* data, bool is_writable, DType type, View::Numbers shape, View::Numbers byte_strides);

// A `.kir` name, or anything that numpy.dtype takes.
DType dtype_from(nb::handle type);

}  // namespace kirsch::python
