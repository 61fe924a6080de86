// kirsch._core. The package's Python files check and document what users pass; _core.pyi lists what is here.

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "api/code_cache.h"
#include "api/kernel_state.h"
#include "api/saved_kernel.h"
#include "api/views.h"
#include "calls.h"
#include "cli/command_line.h"
#include "report/html_table.h"

namespace kirsch::python {
namespace {

using namespace nb::literals;
using core::i64;
using core::refuse;
using Unlocked = nb::call_guard<nb::gil_scoped_release>;

template <class Body>
auto without_gil(Body body) {
  const nb::gil_scoped_release unlocked;
  return body();
}

void bind_errors(nb::module_& module) {
  const auto define = [&](const char* name, const char* doc, PyObject* base) {
    PyObject* const type =
        PyErr_NewExceptionWithDoc(fmt::format("kirsch.{}", name).c_str(), doc, base, nullptr);
    module.attr(name) = nb::handle(type);
    return type;
  };
  static PyObject* const error =
      define("Error", "Kirsch refuses its input. The message names the cause.", PyExc_ValueError);
  static PyObject* const unscheduled =
      define("UnscheduledSpecError",
             "An Impl has a hole, overfills a level, or has a leaf that its target lacks.", error);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    // A message may quote a piece of the user's text that is cut within a character.
    const auto raise = [](PyObject* type, std::string_view message) {
      PyErr_SetObject(type,
                      nb::steal(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "replace")).ptr());
    };
    try {
      std::rethrow_exception(thrown);
    } catch (const UnscheduledSpecError& refusal) {
      raise(unscheduled, refusal.what());
    } catch (const Error& refusal) {
      raise(error, refusal.what());
    } catch (const std::bad_alloc&) {
      raise(error, "out of memory");
    }
  });
}

i64 integer_from(nb::handle object, std::string_view name) {
  const nb::object index = nb::steal(PyBool_Check(object.ptr()) ? nullptr : PyNumber_Index(object.ptr()));
  const i64 value = index.is_valid() ? PyLong_AsLongLong(index.ptr()) : 0;
  if (index.is_valid() && PyErr_Occurred() == nullptr) return value;
  PyErr_Clear();
  refuse("{} must be an integer of at most 64 bits, not {:.40}", name, nb::repr(object).c_str());
}

int thread_count_from(nb::handle count) {
  if (count.is_none()) return 0;
  const i64 value = integer_from(count, "the number of threads");
  if (value < 1 || value > std::numeric_limits<int>::max())
    refuse("{} is not a number of threads; None gives the default", value);
  return static_cast<int>(value);
}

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

core::Step step_from(const char* name, const nb::args& positional, const nb::kwargs& keywords) {
  core::Step step{name, {}};
  const auto add = [&](std::string_view keyword, nb::handle value) {
    core::Argument argument{std::string(keyword), i64{0}};
    if (PyBool_Check(value.ptr())) {
      argument.value = value.ptr() == Py_True;
    } else if (PyUnicode_Check(value.ptr())) {
      argument.value = std::string(text_of(value, name));
    } else if (PyDict_Check(value.ptr())) {
      core::Panels panels;
      for (const auto [index, width] : nb::borrow<nb::dict>(value)) {
        panels.emplace_back(text_of(index, "an index"), integer_from(width, "a panel's width"));
      }
      argument.value = panels;
    } else {
      argument.value =
          integer_from(value, fmt::format("{}: {}", name, keyword.empty() ? "an argument" : keyword));
    }
    step.arguments.push_back(std::move(argument));
  };
  for (const nb::handle value : positional) add("", value);
  for (const auto [keyword, value] : keywords) {
    if (!value.is_none()) add(text_of(keyword, "a keyword"), value);
  }
  return step;
}

using TypesByName = std::map<std::string, std::optional<DType>>;

TypesByName declared_types(const Program& program) {
  const core::Source& source = *core::Internals::source(program);
  TypesByName types;
  if (source.kir) {
    for (const core::Declaration& declared : source.kir->declarations()) types[declared.name] = declared.type;
  } else {
    for (const Tensor& constant : program.constants()) types[constant.name] = constant.type;
  }
  return types;
}

Constants constants_from(nb::handle mapping, const Program& program) {
  Constants constants;
  if (mapping.is_none()) return constants;
  if (!nb::hasattr(mapping, "items")) refuse("`constants` must be a mapping from names to arrays");
  TypesByName types = declared_types(program);
  for (const nb::handle item : mapping.attr("items")()) {
    const std::string name(text_of(item[0], "a constant's name"));
    Array array = read_array(item[1], name, types[name]);
    const std::shared_ptr<const void> owner(array.owner.release().ptr(), [](PyObject* object) {
      if (!nb::is_alive()) return;
      const nb::gil_scoped_acquire locked;
      Py_DECREF(object);
    });
    constants.emplace(name, Constant{array.view, owner});
  }
  return constants;
}

// A read-only array is taken not to change. A writable one gets no owner, and so is copied.
template <class Compile>
Kernel compile_with(nb::handle mapping, const Program& program, Compile compile) {
  const Constants held = constants_from(mapping, program);
  Constants constants = held;
  for (auto& [name, constant] : constants) {
    if (constant.view.is_writable()) constant.owner = nullptr;
  }
  return without_gil([&] { return compile(constants); });
}

std::string emit_as(const Impl& impl, nb::handle format, nb::handle name) {
  constexpr std::array<std::string_view, 4> formats = {"c", "h", "asm", "ir"};  // In the order of Format.
  const std::string_view wanted = text_of(format, "the format");
  const auto* const found = std::ranges::find(formats, wanted);
  if (found == formats.end())
    refuse("the format is \"{}\"; it must be \"c\", \"h\", \"asm\" or \"ir\"", wanted);
  const std::string_view function = text_of(name, "the name");
  return without_gil([&] { return impl.emit(static_cast<Format>(found - formats.begin()), function); });
}

void bind_impl(nb::module_& module) {
  nb::class_<Node>(module, "Node", "Part of a schedule, not yet tied to a program.")
      .def("__repr__",
           [](const Node& node) { return fmt::format("<kirsch.Node {}>", core::Internals::chain(node)); });
  module.def("node", [](const std::string& name, const std::vector<Node>& children,
                        const nb::tuple& positional, const nb::dict& keywords) {
    return core::make_node(
        step_from(name.c_str(), nb::borrow<nb::args>(positional), nb::borrow<nb::kwargs>(keywords)),
        children);
  });

  nb::class_<Impl> impl(module, "Impl",
                        "How a program is computed on a target. Each operator returns a new Impl.");
  constexpr std::pair<const char*, const char*> operators[] = {
      {"tile",
       "Loops over tiles of the output. Takes sizes by position or index name, parallel=, balanced=, apart= "
       "and prefetch=."},
      {"split", "Loops over a reduction index. Takes what `tile` does."},
      {"move", "move(operand, level), with layout=, lanes=, prefetch=, accumulators= and stream=."},
      {"move_left", "Moves the first input."},
      {"move_right", "Moves the second input."},
      {"move_output", "Moves the output."},
      {"move_inputs", "Moves every input that is not yet in registers."},
      {"move_outputs", "Moves every output that is not yet in registers."},
      {"inline", "Computes an intermediate where it is read."},
      {"pipeline", "pipeline(tensors..., level) computes intermediates in stages of their own."},
      {"fuse", "Inlines and merges elementwise stages where that is sure to pay."},
      {"merge", "Joins indices that are contiguous in every operand."},
      {"leaf", "Computes the first hole as it is."},
      {"complete", "Finishes every hole naively."},
      {"search", "Finishes every hole at the lowest cost."}};
  for (const auto& [name, doc] : operators) {
    impl.def(
        name,
        [name](const Impl& self, const nb::args& positional, const nb::kwargs& keywords) {
          const core::Step step = step_from(name, positional, keywords);
          return without_gil([&] { return core::extend_impl(self, {step}); });
        },
        doc);
  }
  impl.def(
          "apply",
          [](const Impl& self, nb::handle steps) {
            if (nb::isinstance<Node>(steps)) return self.apply(nb::cast<const Node&>(steps));
            const std::string_view chain = text_of(steps, "a chain");
            return without_gil([&] { return self.apply(chain); });
          },
          nb::arg().none(), "Applies a chain of operators in text, or a Node.")
      .def_prop_ro("inputs",
                   [](const Impl& self) {
                     return core::describe_tensors(*core::Internals::draft(self).schedule.graph,
                                                   core::Role::Input);
                   })
      .def_prop_ro("outputs",
                   [](const Impl& self) {
                     return core::describe_tensors(*core::Internals::draft(self).schedule.graph,
                                                   core::Role::Output);
                   })
      .def_prop_ro("is_complete", &Impl::is_complete)
      .def_prop_ro("cost", &Impl::cost)
      .def_prop_ro("peak", &Impl::peak, "The most memory in use at once, by level.")
      .def_prop_ro("chain", &Impl::chain, "The operators that make this Impl with no search.")
      .def("emit", emit_as, "format"_a = "c", nb::kw_only(), "name"_a = "kernel",
           "The code as \"c\", \"h\", \"asm\" or \"ir\".")
      .def("explain", &Impl::explain, Unlocked(), "A self-contained HTML page.")
      .def(
          "compile",
          [](const Impl& self, nb::handle constants) {
            return compile_with(constants, self.program(),
                                [&](const Constants& values) { return self.compile(values); });
          },
          "constants"_a = nb::none())
      .def("__repr__", &Impl::table)
      .def("_repr_html_",
           [](const Impl& self) { return core::html_table(core::Internals::draft(self).schedule); });
}

void bind_kernel(nb::module_& module) {
  nb::class_<Kernel>(module, "Kernel",
                     "Compiled code. Call it with its inputs, by position or by name, and optionally out=.",
                     nb::is_weak_referenceable())
      .def("__call__", call_with_arrays)
      .def("schedule_for", schedule_for_arrays, "The Impl that a call with these arguments runs.")
      .def_prop_ro("inputs", [](const Kernel& self) { return self.inputs(); })
      .def_prop_ro("outputs", [](const Kernel& self) { return self.outputs(); })
      .def_prop_ro("scratch_bytes", &Kernel::scratch_bytes)
      .def_prop_ro("schedule", &Kernel::schedule, "The Impl for the declared shapes and layouts.")
      .def("__reduce__",
           [](const Kernel& self) {
             const std::string saved = without_gil([&] { return self.save(); });
             return nb::make_tuple(nb::module_::import_("kirsch").attr("_load_kernel"),
                                   nb::make_tuple(nb::bytes(saved.data(), saved.size())));
           })
      .def("_repr_html_", [](const Kernel& self) {
        return core::html_table(core::Internals::draft(self.schedule()).schedule);
      });
  module.def("load_kernel", [](const nb::bytes& saved) {
    const std::string_view bytes(saved.c_str(), saved.size());
    return without_gil([&] { return core::load_kernel(bytes, check_signals); });
  });
}

void make_options(Options* made, nb::handle target, nb::handle threads, nb::handle schedule, nb::handle cache,
                  double tune_seconds, nb::handle tile_sizes) {
  const std::string_view sizes = text_of(tile_sizes, "`tile_sizes`");
  if (sizes != "pow2" && sizes != "all")
    refuse("`tile_sizes` is \"{}\"; it must be \"pow2\" or \"all\"", sizes);
  new (made) Options{std::string(text_of(target, "`target`")),
                     thread_count_from(threads),
                     std::string(text_of(schedule, "`schedule`")),
                     std::string(text_of(cache, "`cache`")),
                     tune_seconds,
                     sizes == "all" ? TileSizes::All : TileSizes::PowersOfTwo,
                     check_signals};
}

Program kir_program(nb::handle source, const nb::dict& sizes) {
  std::map<std::string, i64> values;
  for (const auto [key, value] : sizes) {
    const std::string name(text_of(key, "a size's name"));
    values[name] = integer_from(value, fmt::format("size '{}'", name));
  }
  return Program::kir(std::string(text_of(source, "the source")), values);
}

void bind_programs(nb::module_& module) {
  nb::class_<Options>(module, "Options")
      .def("__init__", make_options, nb::arg().none(), nb::arg().none(), nb::arg().none(), nb::arg().none(),
           nb::arg(), nb::arg().none());
  module.def(
      "compile",
      [](nb::handle source, const nb::dict& sizes, const Options& options, nb::handle constants) {
        const Program program = kir_program(source, sizes);
        return compile_with(constants, program,
                            [&](const Constants& values) { return compile(program, options, values); });
      },
      nb::arg().none(), nb::arg(), nb::arg(), nb::arg().none());
  module.def(
      "spec",
      [](nb::handle source, const nb::dict& sizes, const Options& options) {
        return spec(kir_program(source, sizes), options);
      },
      nb::arg().none(), nb::arg(), nb::arg());
  module.def(
      "compile_taking",
      [](nb::handle source, const Options& options, nb::handle constants) {
        const Program program = kir_program(source, nb::dict());
        const Constants taken = constants_from(constants, program);
        return without_gil([&] {
          return core::Internals::kernel(std::make_shared<const core::KernelState>(
              core::make_recipe(core::Internals::source(program), options), taken,
              core::Custody::HandedOver));
        });
      },
      "Compiles with constants that nothing will change again, copies none, and releases those that are "
      "packed.");
  module.def("matmul", Matmul);
  module.def("direct_conv", DirectConv);
  module.def("reduce_sum", ReduceSum);
  module.def("compose", Compose, "parts"_a, "options"_a.none());
}

}  // namespace

NB_MODULE(_core, module) {
  nb::set_leak_warnings(false);  // Cached kernels outlive the module.
  import_numpy();
  bind_errors(module);
  bind_tensor(module);
  bind_impl(module);
  bind_kernel(module);
  bind_programs(module);
  for (const char* name : {"Tensor", "Node", "Impl", "Kernel"})
    module.attr(name).attr("__module__") = "kirsch";
  module.def("evaluate", evaluate_expression, "expression"_a.none(), "local_dict"_a = nb::none(),
             nb::kw_only(), "out"_a = nb::none(),
             "Computes a formula in numexpr's syntax, with NumPy's types and broadcasting, in one pass over "
             "memory.\n\n"
             "Names are looked up in `local_dict` or, without one, among the caller's variables.");
  module.def("einsum", evaluate_einsum, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg());
  module.def("num_threads", num_threads,
             "The threads that kernels use, unless they were compiled with `threads`.");
  module.def(
      "set_num_threads", [](nb::handle count) { set_num_threads(thread_count_from(count)); },
      "count"_a.none(), "Sets what `num_threads` gives. None restores the default.");
  module.def("emitted_module_count", core::emitted_module_count);
  module.def("run_command_line", [](const std::vector<nb::bytes>& words) {
    std::vector<std::string> arguments;
    for (const nb::bytes& word : words) arguments.emplace_back(word.c_str(), word.size());
    return without_gil([&] { return core::run_command_line(arguments); });
  });
  module.attr("version") = version();
}

}  // namespace kirsch::python
