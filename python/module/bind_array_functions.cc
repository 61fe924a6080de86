#include "arguments.h"
#include "arrays/views.h"
#include "bindings.h"
#include "gil.h"
#include "values.h"

namespace kirsch::python {
namespace {

using namespace nb::literals;
using core::refuse;

constexpr std::size_t max_cached_texts = 512;
constexpr std::size_t max_cached_instances = 1024;

// An einsum or an expression, at any shapes and types.
struct ArrayFunction {
  core::KernelState kernel;
  std::vector<nb::object> variables;  // An expression's names.
};

std::shared_ptr<const ArrayFunction> array_function(core::Source::Kind kind, std::string_view text,
                                                    std::optional<DType> type) {
  // Never destroyed, since they hold Python objects.
  static auto* const functions = new core::Lru<ArrayFunction>(max_cached_texts);
  static const auto* const instances =
      new std::shared_ptr(std::make_shared<core::Lru<core::Instance>>(max_cached_instances));
  std::string key{static_cast<char>(kind), static_cast<char>(type ? static_cast<int>(*type) + 1 : 0)};
  key += text;
  if (auto function = functions->find(key)) return function;
  const auto source = core::make_source({.kind = kind, .text = std::string(text), .type = type});
  std::vector<nb::object> variables;
  if (source->expression) {
    for (const std::string& name : source->expression->variables())
      variables.push_back(nb::str(name.c_str(), name.size()));
  }
  core::KernelState kernel(core::make_recipe(source, {.poll = check_signals}), *instances);
  return functions->insert(
      key, std::make_shared<const ArrayFunction>(ArrayFunction{std::move(kernel), std::move(variables)}));
}

// Without `variables`, it is one of the caller's.
nb::object find_variable(nb::handle name, nb::handle variables) {
  const auto look_in = [&](PyObject* scope) {
    nb::object value = nb::steal(scope != nullptr ? PyObject_GetItem(scope, name.ptr()) : nullptr);
    if (!value.is_valid() && scope != nullptr && PyErr_ExceptionMatches(PyExc_KeyError) == 0)
      nb::raise_python_error();
    PyErr_Clear();
    return value;
  };
  nb::object value = look_in(variables.is_none() ? PyEval_GetLocals() : variables.ptr());
  if (!value.is_valid() && variables.is_none()) value = look_in(PyEval_GetGlobals());
  if (!value.is_valid())
    refuse("the expression uses '{}', which is not defined", text_of(name, "a variable"));
  return value;
}

// As NumPy's order "K": the order of the inputs that have the output's shape, if they agree on one.
View layout_like_inputs(const Tensor& output, std::span<const View> inputs) {
  std::optional<core::Sizes> strides;
  for (const View& input : inputs) {
    if (output.shape.size() < 2 || !std::ranges::equal(input.shape(), output.shape)) continue;
    if (std::ranges::find(input.byte_strides(), 0) != input.byte_strides().end()) continue;
    const core::Sizes dense =
        core::dense_strides_like(View(input.data(), output.type, input.shape(), input.byte_strides()));
    if (strides && *strides != dense) return layout_as_declared(output);
    strides = dense;
  }
  return strides ? View(static_cast<void*>(nullptr), output.type, output.shape, core::to_numbers(*strides))
                 : layout_as_declared(output);
}

bool are_column_major(std::span<const View> inputs) {
  bool has_matrix = false;
  for (const View& input : inputs) {
    core::i64 dense = core::bytes_of(input.type());
    int long_dimensions = 0;
    for (std::size_t d = 0; d < input.shape().size(); ++d) {
      if (input.shape()[d] <= 1) continue;
      if (input.byte_strides()[d] != dense) return false;
      dense *= input.shape()[d];
      ++long_dimensions;
    }
    has_matrix = has_matrix || long_dimensions > 1;
  }
  return has_matrix;
}

nb::object finish_call(Arguments& arguments, const ArrayFunction& function, const core::Instance& instance,
                       nb::handle out, const View& like) {
  arguments.add_output(out, like, instance.tensor(instance.input_count));
  arguments.call(function.kernel, instance);
  return nb::borrow(out.is_none() ? arguments.owner(instance.input_count) : out);
}

nb::object evaluate_expression(nb::handle expression, nb::handle variables, nb::handle out) {
  const auto function =
      array_function(core::Source::Kind::Expression, text_of(expression, "the expression"), std::nullopt);
  if (!variables.is_none() && !PyDict_Check(variables.ptr()) && !nb::hasattr(variables, "keys")) {
    refuse("the variables must be a mapping from names to arrays, not {}", Py_TYPE(variables.ptr())->tp_name);
  }
  const std::vector<std::string>& names = function->kernel.recipe().source->expression->variables();
  Arguments arguments(names.size());
  core::SmallVector<bool, 32> weak;
  for (std::size_t n = 0; n < names.size(); ++n) {
    const nb::object value = find_variable(function->variables[n], variables);
    PyObject* const object = value.ptr();
    weak.push_back(PyBool_Check(object) || PyLong_CheckExact(object) || PyFloat_CheckExact(object));
    if (weak.back()) {
      arguments.add_scalar(value, PyBool_Check(object)   ? DType::Bool
                                  : PyLong_Check(object) ? DType::I64
                                                         : DType::F64);
    } else {
      arguments.add(read_array(value, names[n]));
    }
  }
  const auto instance = function->kernel.instance_for(arguments.views(), {weak.data(), weak.size()});
  for (std::size_t n = 0; n < names.size(); ++n) {
    if (weak[n]) arguments.convert_scalar(n, instance->tensor(n).type, names[n]);
  }
  arguments.add_computed_scalars(*instance);
  const auto followed = out.is_none() ? arguments.views() : std::span<const View>();
  return finish_call(arguments, *function, *instance, out,
                     layout_like_inputs(instance->outputs[0], followed));
}

// `order` is NumPy's letter for the layout of a new output.
nb::object evaluate_einsum(nb::handle subscripts, const nb::tuple& operands, nb::handle out, nb::handle type,
                           char order) {
  const auto function = array_function(core::Source::Kind::Einsum, text_of(subscripts, "the subscripts"),
                                       type.is_none() ? std::nullopt : std::optional(dtype_from(type)));
  Arguments arguments(0);
  for (const nb::handle operand : operands) arguments.add(read_array(operand, "an operand"));
  const auto instance = function->kernel.instance_for(arguments.views());
  const Tensor& output = instance->outputs[0];
  if (order == 'C' || (order != 'F' && !are_column_major(arguments.views()))) {
    return finish_call(arguments, *function, *instance, out, layout_as_declared(output));
  }
  core::TensorInfo transposed = instance->tensor(instance->input_count);
  transposed.layout = core::column_major(transposed.shape);
  return finish_call(arguments, *function, *instance, out,
                     layout_as_declared(core::describe_tensor(transposed)));
}

}  // namespace

void bind_array_functions(nb::module_& module) {
  module.def("evaluate", evaluate_expression, "expression"_a.none(), "local_dict"_a = nb::none(),
             nb::kw_only(), "out"_a = nb::none(),
             "Computes a formula in numexpr's syntax, with NumPy's types and broadcasting, in one pass over "
             "memory.\n\n"
             "Names are looked up in `local_dict` or, without one, among the caller's variables.");
  module.def("einsum", evaluate_einsum, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg());
}

}  // namespace kirsch::python
