#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "arrays/views.h"
#include "bindings.h"
#include "values.h"

namespace kirsch::python {
namespace {

using namespace nb::literals;
using core::i64;
using core::refuse;

nb::tuple tuple_of(const std::vector<i64>& numbers) { return nb::tuple(nb::cast(numbers)); }

void make_tensor(Tensor* made, const nb::args& extents, nb::handle name, nb::handle type, nb::handle layout,
                 bool is_constant) {
  const bool is_one_shape =
      extents.size() == 1 && (nb::isinstance<nb::tuple>(extents[0]) || nb::isinstance<nb::list>(extents[0]));
  Tensor tensor{.name = std::string(text_of(name, "a tensor's name")),
                .type = dtype_from(type),
                .is_constant = is_constant};
  for (const nb::handle extent : is_one_shape ? nb::handle(extents[0]) : nb::handle(extents)) {
    tensor.shape.push_back(integer_from(extent, "an extent"));
  }
  const bool has_strides = nb::isinstance<nb::tuple>(layout) || nb::isinstance<nb::list>(layout);
  if (has_strides) {
    for (const nb::handle stride : layout) tensor.strides.push_back(integer_from(stride, "a stride"));
  }
  core::TensorInfo info = core::tensor_info_of(tensor);
  const std::string_view order = has_strides ? "row_major" : text_of(layout, "a layout");
  if (order == "col_major") {
    info.layout = core::column_major(info.shape);
  } else if (order != "row_major") {
    refuse("a tensor's layout is \"row_major\", \"col_major\" or a tuple of strides, not \"{}\"", order);
  }
  new (made) Tensor(core::describe_tensor(info));
}

}  // namespace

void bind_tensor(nb::module_& module) {
  nb::class_<Tensor>(module, "Tensor", "An operand's shape, name, element type and layout.")
      .def("__init__", make_tensor, "shape"_a, "name"_a = "", "dtype"_a = "f32", "layout"_a = "row_major",
           "constant"_a = false)
      .def_prop_ro("shape", [](const Tensor& tensor) { return tuple_of(tensor.shape); })
      .def_prop_ro(
          "strides", [](const Tensor& tensor) { return tuple_of(tensor.strides); }, "In elements.")
      .def_prop_ro(
          "dtype", [](const Tensor& tensor) { return core::name_of(tensor.type); }, "As .kir spells it.")
      .def_ro("name", &Tensor::name)
      .def_ro("constant", &Tensor::is_constant)
      .def(
          "__eq__", [](const Tensor& a, const Tensor& b) { return a == b; }, nb::is_operator())
      .def("__hash__", [](const Tensor& tensor) { return nb::hash(tuple_of(tensor.shape)); })
      .def("__repr__", [](const Tensor& tensor) {
        return fmt::format("Tensor({}, name='{}', dtype='{}', layout={}{})", core::shape_text(tensor.shape),
                           tensor.name, core::name_of(tensor.type), core::shape_text(tensor.strides),
                           tensor.is_constant ? ", constant=True" : "");
      });
}

}  // namespace kirsch::python
