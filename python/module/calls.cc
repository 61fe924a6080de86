#include "calls.h"

#include <chrono>

#include "api/prepared_call.h"
#include "api/views.h"

namespace kirsch::python {
namespace {

using core::refuse;

constexpr std::size_t max_cached_texts = 512;
constexpr std::size_t max_cached_instances = 1024;

// The views of one call, and the objects whose memory they are.
class Arguments {
 public:
  explicit Arguments(std::size_t input_count) { scalars_.resize(input_count); }
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;
  ~Arguments() {
    for (PyObject* owner : owners_) Py_DECREF(owner);
  }

  [[nodiscard]] std::span<const View> views() const { return {views_.data(), views_.size()}; }
  [[nodiscard]] nb::handle owner(std::size_t n) const { return owners_[n]; }

  void add(Array array) {
    views_.push_back(array.view);
    owners_.push_back(array.owner.release().ptr());
  }
  // Its value is set by `convert_scalar`.
  void add_scalar(nb::handle number, DType type) {
    add({scalar_view(views_.size(), type), nb::borrow(number)});
  }
  void convert_scalar(std::size_t n, DType type, std::string_view name) {
    scalars_[n] = scalar_bits(owners_[n], type, name);
    views_[n] = scalar_view(n, type);
  }

  // `out`, or if that is None a new array like `like`.
  void add_output(nb::handle out, const View& like, const core::TensorInfo& tensor) {
    add(out.is_none() ? new_array(like, like.shape().size() > tensor.shape.size())
                      : written_array(out, tensor.name));
  }

  void call(const core::KernelState& kernel, const core::Instance& instance) const {
    const nb::gil_scoped_release unlocked;
    core::call_kernel(kernel, instance, views());
  }

 private:
  [[nodiscard]] View scalar_view(std::size_t n, DType type) const {
    return {static_cast<const void*>(&scalars_[n]), type, {}};
  }

  core::SmallVector<View, 8> views_;
  core::SmallVector<PyObject*, 8> owners_;
  core::SmallVector<core::u64, 8> scalars_;  // For each input.
};

View layout_as_declared(const Tensor& tensor) { return {static_cast<void*>(nullptr), tensor}; }

std::string list_names(const std::vector<Tensor>& tensors) {
  std::string names;
  for (const Tensor& tensor : tensors) {
    if (names.size() > 200) return names + ", ...";
    names += (names.empty() ? "" : ", ") + tensor.name;
  }
  return names.empty() ? "none" : names;
}

using Handles = core::SmallVector<PyObject*, 8>;

// One object for each input. It sets `out` if that keyword is given, and is no input's name.
Handles match_inputs(const std::vector<Tensor>& inputs, const nb::args& positional,
                     const nb::kwargs& keywords, nb::handle& out) {
  if (positional.size() > inputs.size()) {
    refuse("{} inputs are given, but the kernel's are: {}; pass outputs as out=", positional.size(),
           list_names(inputs));
  }
  Handles given(inputs.size(), nullptr);
  for (std::size_t n = 0; n < positional.size(); ++n) given[n] = PyTuple_GET_ITEM(positional.ptr(), n);
  for (const auto [keyword, value] : keywords) {
    const std::string_view name = text_of(keyword, "a keyword");
    const std::size_t n = std::ranges::find(inputs, name, &Tensor::name) - inputs.begin();
    if (n < inputs.size() && given[n] == nullptr) {
      given[n] = value.ptr();
    } else if (name == "out") {
      out = value;
    } else if (n < inputs.size()) {
      refuse("input '{}' is given twice", name);
    } else {
      refuse("the kernel has no input '{}'; its inputs are: {}", name, list_names(inputs));
    }
  }
  for (std::size_t n = 0; n < inputs.size(); ++n) {
    if (given[n] == nullptr) refuse("input '{}' is missing", inputs[n].name);
  }
  return given;
}

// The arguments of a call to a Kernel, with new arrays for the outputs that are not given.
class KernelCall {
 public:
  KernelCall(const Kernel& kernel, const nb::args& inputs, const nb::kwargs& keywords)
      : arguments(kernel.inputs().size()) {
    const Handles given = match_inputs(kernel.inputs(), inputs, keywords, out_);
    for (std::size_t n = 0; n < given.size(); ++n) {
      const Tensor& input = kernel.inputs()[n];
      if (input.shape.empty() && (PyLong_Check(given[n]) || PyFloat_Check(given[n]))) {
        arguments.add_scalar(given[n], input.type);
        arguments.convert_scalar(n, input.type, input.name);
      } else {
        arguments.add(read_array(given[n], input.name, input.type));
      }
    }
    instance = core::Internals::state(kernel).instance_for(arguments.views());

    const std::size_t count = instance->outputs.size();
    if (PyTuple_Check(out_.ptr()) || PyList_Check(out_.ptr())) outs_ = nb::tuple(out_);
    if (outs_.is_valid() ? nb::len(outs_) != count : count != 1 && !out_.is_none()) {
      refuse("`out` must hold one array for each output: {}", list_names(instance->outputs));
    }
    for (std::size_t n = 0; n < count; ++n) {
      arguments.add_output(given_output(n), layout_as_declared(instance->outputs[n]),
                           instance->tensor(given.size() + n));
    }
  }

  [[nodiscard]] nb::object results() const {
    const auto result = [&](std::size_t n) {
      return nb::borrow(given_output(n).is_none() ? arguments.owner(instance->input_count + n)
                                                  : given_output(n));
    };
    if (instance->outputs.size() == 1) return result(0);
    nb::list all;
    bool are_all_given = true;
    for (std::size_t n = 0; n < instance->outputs.size(); ++n) {
      all.append(result(n));
      are_all_given = are_all_given && !given_output(n).is_none();
    }
    return are_all_given ? outs_ : nb::tuple(all);
  }

  Arguments arguments;
  std::shared_ptr<const core::Instance> instance;

 private:
  [[nodiscard]] nb::handle given_output(std::size_t n) const {
    return outs_.is_valid() ? nb::handle(PyTuple_GET_ITEM(outs_.ptr(), n)) : out_;
  }

  nb::handle out_ = nb::none();
  nb::object outs_;  // `out_` as a tuple, if it is a sequence.
};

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

}  // namespace

void check_signals() {
  // Taking the GIL can mean waiting out another thread's turn, so it is done seldom.
  thread_local std::chrono::steady_clock::time_point next;
  if (std::chrono::steady_clock::now() < next) return;
  const nb::gil_scoped_acquire locked;
  next = std::chrono::steady_clock::now() + std::chrono::milliseconds(50);
  if (PyErr_CheckSignals() < 0) nb::raise_python_error();
}

std::string_view text_of(nb::handle object, std::string_view name) {
  if (!PyUnicode_Check(object.ptr()))
    refuse("{} must be a str, not {}", name, Py_TYPE(object.ptr())->tp_name);
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(object.ptr(), &size);
  if (text != nullptr) return {text, static_cast<std::size_t>(size)};
  PyErr_Clear();
  refuse("{} is not valid Unicode", name);
}

nb::object call_with_arrays(const Kernel& kernel, const nb::args& inputs, const nb::kwargs& keywords) {
  const KernelCall call(kernel, inputs, keywords);
  call.arguments.call(core::Internals::state(kernel), *call.instance);
  return call.results();
}

Impl schedule_for_arrays(const Kernel& kernel, const nb::args& inputs, const nb::kwargs& keywords) {
  const KernelCall call(kernel, inputs, keywords);
  const nb::gil_scoped_release unlocked;
  return kernel.schedule_for(call.arguments.views());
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
  const auto followed = out.is_none() ? arguments.views() : std::span<const View>();
  return finish_call(arguments, *function, *instance, out,
                     layout_like_inputs(instance->outputs[0], followed));
}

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

}  // namespace kirsch::python
