#pragma once

#include "arrays.h"

// Other libraries' tensors, by the Python side of the DLPack standard, version 1.
namespace kirsch::python {

// Nothing if the object has no `__dlpack__`, or if that gives no tensor in the processor's memory and the
// object has `__array__`.
std::optional<Array> read_dlpack(nb::handle object, std::string_view name);

// Refuses a tensor that is exported as a copy, or that PyTorch's autograd watches.
Array written_dlpack(nb::handle object, std::string_view name);

// Of an unused capsule of a host's tensor, which stays unused, and must outlive the view.
View view_of_capsule(nb::handle capsule);

}  // namespace kirsch::python
