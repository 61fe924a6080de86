#include <cmath>
#include <numbers>

#include "arguments.h"
#include "base/interrupts.h"
#include "bindings.h"
#include "errors.h"
#include "evaluate_request.h"
#include "gil.h"
#include "output_order.h"
#include "values.h"
#include "variables.h"

namespace kirsch::python {
namespace {

using namespace nb::literals;
using core::refuse;

constexpr std::size_t max_cached_texts = 512;
constexpr std::size_t max_cached_variants = 1024;
constexpr std::size_t max_cached_arguments = 4096;

// An einsum or an expression, at any shapes and types.
struct ArrayFunction {
  core::KernelState kernel;
  std::vector<nb::object> variables;  // An expression's names.
  std::vector<std::string> named_constants;
};

// `defined` is as for an ArrayExpression.
std::shared_ptr<const ArrayFunction> array_function(core::Source::Kind kind, std::string_view text,
                                                    std::optional<DType> type,
                                                    const std::vector<std::string>& defined = {}) {
  // Never destroyed, since they hold Python objects.
  static auto* const functions = new core::Lru<ArrayFunction>(max_cached_texts);
  static const auto* const caches =
      new std::shared_ptr(std::make_shared<core::KernelCaches>(max_cached_variants, max_cached_arguments));
  std::string key{static_cast<char>(kind), static_cast<char>(type ? static_cast<int>(*type) + 1 : 0),
                  static_cast<char>(defined.size())};
  for (const std::string& name : defined) key += name;
  key += text;
  if (auto function = functions->find(key)) return function;
  const core::PollScope polling(check_signals);
  const auto source =
      core::make_source({.kind = kind, .text = std::string(text), .type = type, .defined_names = defined});
  const std::shared_ptr<ArrayFunction> function(
      new ArrayFunction{core::KernelState(core::make_recipe(source, {.poll = check_signals}), *caches)});
  if (source->expression) {
    for (const std::string& name : source->expression->variables())
      function->variables.push_back(nb::str(name.c_str(), name.size()));
    function->named_constants = source->expression->named_constants();
  }
  return functions->insert(key, function);
}

// An `inf`, a `nan` or a `pi` that the caller defines as anything but that very value is a variable.
std::shared_ptr<const ArrayFunction> expression_function(std::string_view text, const Variables& variables) {
  std::shared_ptr<const ArrayFunction> function;
  try {
    function = array_function(core::Source::Kind::Expression, text, std::nullopt);
  } catch (const Error& error) {
    throw AlsoError(AlsoError::Kind::Syntax, error.what());
  }
  std::vector<std::string> defined;
  for (const std::string& name : function->named_constants) {
    const nb::object value = variables.find(nb::str(name.c_str()));
    if (!value.is_valid()) continue;
    const double number = PyFloat_CheckExact(value.ptr()) ? PyFloat_AS_DOUBLE(value.ptr()) : 0;
    if (name == "nan" ? !std::isnan(number) : number != (name == "pi" ? std::numbers::pi : HUGE_VAL))
      defined.push_back(name);
  }
  return defined.empty() ? function
                         : array_function(core::Source::Kind::Expression, text, std::nullopt, defined);
}

// For one of Python's own numbers, which are weak.
std::optional<DType> kind_of_scalar(PyObject* object) {
  if (PyBool_Check(object)) return DType::Bool;
  if (PyLong_CheckExact(object)) return DType::I64;
  if (PyFloat_CheckExact(object)) return DType::F64;
  return PyComplex_CheckExact(object) ? std::optional(DType::C128) : std::nullopt;
}

nb::object finish_call(Arguments& arguments, const ArrayFunction& function, const core::Instance& instance,
                       nb::handle out, const View& like) {
  arguments.add_output(out, like, instance.tensors[instance.input_count]);
  arguments.call(function.kernel, instance);
  return nb::borrow(out.is_none() ? arguments.owner(instance.input_count) : out);
}

nb::object evaluate_expression(const EvaluateRequest& request) {
  const Variables variables(request.locals, request.globals);
  const auto function = expression_function(text_of(request.expression, "the expression"), variables);
  const char order = order_from(request.order);
  const std::vector<std::string>& names = function->kernel.recipe().source->expression->variables();
  Arguments arguments(names.size());
  core::SmallVector<bool, 32> weak;
  for (std::size_t n = 0; n < names.size(); ++n) {
    const nb::object value = variables.find(function->variables[n]);
    if (!value.is_valid())
      throw AlsoError(AlsoError::Kind::Key,
                      fmt::format("the expression uses '{}', which is not defined", names[n]));
    const std::optional<DType> kind = kind_of_scalar(value.ptr());
    weak.push_back(kind.has_value());
    if (kind) {
      arguments.add_scalar(value, *kind);
    } else {
      arguments.add(read_array(value, names[n]));
    }
  }
  const auto instance = function->kernel.instance_for(arguments.views(), {weak.data(), weak.size()});
  for (std::size_t n = 0; n < names.size(); ++n) {
    if (weak[n]) arguments.convert_scalar(n, instance->tensors[n].type, names[n]);
  }
  arguments.add_computed_scalars(*instance);
  const Tensor& output = instance->outputs[0];
  if (!request.out.is_none() && !needs_conversion(request.out, output))
    return finish_call(arguments, *function, *instance, request.out, layout_as_declared(output));
  nb::object result = finish_call(arguments, *function, *instance, nb::none(),
                                  layout_for_expression(order, output, arguments.views()));
  if (request.out.is_none()) return result;
  convert_into(request.out, result, request.casting);
  return nb::borrow(request.out);
}

PyObject* evaluate_anew(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t positional,
                        PyObject* keywords) {
  return result_for_python([&] {
    const EvaluateRequest request = match_request(arguments, positional, keywords);
    nb::object result = evaluate_expression(request);
    remember_request(request);
    return result;
  });
}

nb::object evaluate_again(nb::handle locals, nb::handle globals) {
  nb::list held;
  EvaluateRequest request = last_request(held);
  request.locals = locals;
  request.globals = globals;
  return evaluate_expression(request);
}

nb::object evaluate_einsum(nb::handle subscripts, const nb::tuple& operands, nb::handle out, nb::handle type,
                           nb::handle order) {
  const std::string_view text = text_of(subscripts, "the subscripts");
  const char letter = order_from(order);
  const auto function = array_function(core::Source::Kind::Einsum, text,
                                       type.is_none() ? std::nullopt : std::optional(dtype_from(type)));
  Arguments arguments(0);
  for (const nb::handle operand : operands) arguments.add(read_array(operand, "an operand"));
  const auto instance = function->kernel.instance_for(arguments.views());
  return finish_call(
      arguments, *function, *instance, out,
      layout_for_einsum(out.is_none() ? letter : 'C', instance->outputs[0], arguments.views(), text));
}

}  // namespace

void bind_array_functions(nb::module_& module) {
  static PyMethodDef evaluate = {
      "evaluate", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(evaluate_anew)),
      METH_FASTCALL | METH_KEYWORDS,
      "evaluate(expression, local_dict=None, global_dict=None, out=None, order='K', casting='same_kind', "
      "sanitize=None, **numexpr_options)\n--\n\n"
      "Computes a formula in numexpr's syntax, with NumPy's types and broadcasting, in one pass over "
      "memory.\n\n"
      "Names are looked up in `local_dict` and then in `global_dict`, which are by default the caller's."};
  module.attr("evaluate") =
      nb::steal(PyCFunction_NewEx(&evaluate, module.ptr(), module.attr("__name__").ptr()));
  module.def("re_evaluate", evaluate_again, "local_dict"_a = nb::none(), "global_dict"_a = nb::none(),
             "Repeats this thread's last `evaluate`, with the values that its names have now.");
  module.def("einsum", evaluate_einsum, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(),
             nb::arg().none());
  module.def(
      "element_type",
      [](nb::handle array) {
        return nb::str(std::string(core::name_of(read_array(array, "an operand").view.type())).c_str());
      },
      nb::arg().none());
}

}  // namespace kirsch::python
