#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "api/internals.h"
#include "api/saved_kernel.h"
#include "arguments.h"
#include "arrays/overlap.h"
#include "arrays/views.h"
#include "base/interrupts.h"
#include "bindings.h"
#include "call/profile_call.h"
#include "errors.h"
#include "gil.h"
#include "report/html_table.h"
#include "values.h"

namespace kirsch::python {
namespace {

using core::refuse;

std::string list_names(const std::vector<Tensor>& tensors) {
  std::string names;
  for (const Tensor& tensor : tensors) {
    if (names.size() > 200) return names + ", ...";
    names += (names.empty() ? "" : ", ") + tensor.name;
  }
  return names.empty() ? "none" : names;
}

using Handles = core::SmallVector<PyObject*, 8>;

// One object for each input, from a tuple and a dict or null. It sets `out` if that keyword is given, and is
// no input's name.
Handles match_inputs(const std::vector<Tensor>& inputs, PyObject* positional, PyObject* keywords,
                     nb::handle& out) {
  const std::size_t count = PyTuple_GET_SIZE(positional);
  if (count > inputs.size()) {
    refuse("{} inputs are given, but the kernel's are: {}; pass outputs as out=", count, list_names(inputs));
  }
  Handles given(inputs.size(), nullptr);
  for (std::size_t n = 0; n < count; ++n) given[n] = PyTuple_GET_ITEM(positional, n);
  PyObject* keyword = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t at = 0; keywords != nullptr && PyDict_Next(keywords, &at, &keyword, &value) != 0;) {
    const std::string_view name = text_of(keyword, "a keyword");
    const std::size_t n = std::ranges::find(inputs, name, &Tensor::name) - inputs.begin();
    if (n < inputs.size() && given[n] == nullptr) {
      given[n] = value;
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
  KernelCall(const Kernel& kernel, PyObject* inputs, PyObject* keywords) : arguments(kernel.inputs().size()) {
    const Handles given = match_inputs(kernel.inputs(), inputs, keywords, out_);
    for (std::size_t n = 0; n < given.size(); ++n) {
      const Tensor& input = kernel.inputs()[n];
      if (input.shape.empty() &&
          (PyLong_Check(given[n]) || PyFloat_Check(given[n]) || PyComplex_CheckExact(given[n]))) {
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
                           instance->tensors[given.size() + n]);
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

  [[nodiscard]] bool is_given_outputs() const { return !out_.is_none(); }

  Arguments arguments;
  std::shared_ptr<const core::Instance> instance;

 private:
  [[nodiscard]] nb::handle given_output(std::size_t n) const {
    return outs_.is_valid() ? nb::handle(PyTuple_GET_ITEM(outs_.ptr(), n)) : out_;
  }

  nb::handle out_ = nb::none();
  nb::object outs_;  // `out_` as a tuple, if it is a sequence.
};

// The type's tp_call. A bound `__call__` would unpack the arguments and pack them again, which takes a
// quarter of a small call's time.
PyObject* call_with_arrays(PyObject* self, PyObject* inputs, PyObject* keywords) {
  return result_for_python([&] {
    if (!nb::inst_ready(self)) refuse("a Kernel comes from `compile`");
    const Kernel& kernel = *nb::inst_ptr<Kernel>(self);
    const KernelCall call(kernel, inputs, keywords);
    call.arguments.call(core::Internals::state(kernel), *call.instance);
    return call.results();
  });
}

Impl schedule_for_arrays(const Kernel& kernel, const nb::args& inputs, const nb::kwargs& keywords) {
  const KernelCall call(kernel, inputs.ptr(), keywords.ptr());
  const ReleasedGil unlocked;
  return kernel.schedule_for(call.arguments.views());
}

core::StageTimes profile_arrays(const Kernel& kernel, const nb::args& inputs, const nb::kwargs& keywords) {
  const KernelCall call(kernel, inputs.ptr(), keywords.ptr());
  // An output that is also an input would change from run to run.
  if (call.is_given_outputs()) refuse("`profile` takes no `out`: it writes to arrays of its own");
  const ReleasedGil unlocked;
  const core::PollScope polling(check_signals);
  return core::profile_call(core::Internals::state(kernel), *call.instance, call.arguments.views());
}

// The numbers of two arrays that may share memory, of which one is among the first `written`.
nb::object first_overlap(std::size_t written, const nb::args& objects) {
  core::SmallVector<View, 8> views;
  core::SmallVector<core::OffsetRange, 8> ranges;
  std::vector<nb::object> owners;
  owners.reserve(objects.size());
  for (const nb::handle object : objects) {
    Array array = read_array(object, "an argument");
    const auto address = reinterpret_cast<core::i64>(array.view.data());
    const core::OffsetRange range = core::byte_range(array.view);
    for (std::size_t n = 0; n < std::min(written, views.size()); ++n) {
      if (ranges[n].begin < address + range.end && address + range.begin < ranges[n].end &&
          core::overlap_between(views[n], array.view) != core::Overlap::No)
        return nb::make_tuple(n, views.size());
    }
    views.push_back(array.view);
    ranges.push_back({address + range.begin, address + range.end});
    owners.push_back(std::move(array.owner));
  }
  return nb::none();
}

void bind_profile(nb::module_& module) {
  using Rows = std::vector<std::tuple<std::vector<std::string>, double, double>>;
  nb::class_<core::StageTimes>(module, "Profile",
                               "Prints as a table of each stage's measured and modelled time.")
      .def("__repr__", core::print_stage_times);
  module.def("profile_rows", [](const Kernel& kernel, const nb::args& inputs, const nb::kwargs& keywords) {
    Rows rows;
    core::StageTimes times = profile_arrays(kernel, inputs, keywords);
    for (core::StageTime& stage : times.stages)
      rows.emplace_back(std::move(stage.names), stage.seconds, stage.model_seconds);
    return rows;
  });
  module.def(
      "make_profile",
      [](const Rows& rows, const std::string& heading) {
        core::StageTimes times{.heading = heading};
        for (const auto& [names, seconds, model_seconds] : rows)
          times.stages.push_back({names, seconds, model_seconds});
        return times;
      },
      nb::arg("rows"), nb::arg("heading"));
}

}  // namespace

void bind_kernel(nb::module_& module) {
  bind_profile(module);
  static const PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(call_with_arrays)}, {0, nullptr}};
  nb::class_<Kernel>(module, "Kernel",
                     "Compiled code. Call it with its inputs, by position or by name, and optionally out=.",
                     nb::is_weak_referenceable(), nb::type_slots(slots))
      .def("schedule_for", schedule_for_arrays, "The Impl that a call with these arguments runs.")
      .def("profile", profile_arrays, "Times each stage of a call with these inputs. Print the result.")
      .def_prop_ro("inputs", [](const Kernel& self) { return self.inputs(); })
      .def_prop_ro("outputs", [](const Kernel& self) { return self.outputs(); })
      .def_prop_ro("scratch_bytes", &Kernel::scratch_bytes)
      .def_prop_ro("compile_count", &Kernel::compile_count, "How often it has generated code.")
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
  module.def("first_overlap", first_overlap);
  module.def("load_kernel", [](const nb::bytes& saved) {
    const std::string_view bytes(saved.c_str(), saved.size());
    return without_gil([&] { return core::load_kernel(bytes, check_signals); });
  });
}

}  // namespace kirsch::python
