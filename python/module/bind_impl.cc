#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "api/draft.h"
#include "arrays/views.h"
#include "bindings.h"
#include "constants.h"
#include "report/html_table.h"
#include "values.h"

namespace kirsch::python {
namespace {

using namespace nb::literals;
using core::i64;
using core::refuse;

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

Format format_from(nb::handle format) {
  const std::string_view name = text_of(format, "the format");
  if (name == "c") return Format::C;
  if (name == "h") return Format::CHeader;
  if (name == "asm") return Format::Asm;
  if (name == "ir") return Format::Ir;
  refuse(R"(the format is "{}"; it must be "c", "h", "asm" or "ir")", name);
}

std::string emit_as(const Impl& impl, nb::handle format, nb::handle name) {
  const Format wanted = format_from(format);
  const std::string_view function = text_of(name, "the name");
  return without_gil([&] { return impl.emit(wanted, function); });
}

std::vector<Tensor> tensors_of(const Impl& impl, core::Role role) {
  return core::describe_tensors(*core::Internals::draft(impl).schedule.graph, role);
}

}  // namespace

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
                        "How a program is computed on a target. Each step returns a new Impl.");
  constexpr std::pair<const char*, const char*> steps[] = {
      {"tile",
       "Loops over tiles of the output. Takes sizes by position or index name, parallel=, threads=, "
       "balanced=, apart=, "
       "prefetch=, unroll= and peel=; and over a run-time size ladder=, lanes= and width=."},
      {"split", "Loops over a reduction index. Takes what `tile` does."},
      {"move",
       "move(operand, level), with layout=, convert=, lanes=, width=, prefetch=, accumulators= and stream=."},
      {"move_left", "Moves the first input."},
      {"move_right", "Moves the second input."},
      {"move_output", "Moves the output."},
      {"move_inputs", "Moves every input that is not yet in registers."},
      {"move_outputs", "Moves every output that is not yet in registers."},
      {"inline", "Computes an intermediate where it is read."},
      {"pipeline", "pipeline(tensors..., level) computes intermediates in stages of their own."},
      {"fuse", "Inlines and merges elementwise stages where that is sure to pay."},
      {"arrange",
       "Orders sums of products, chooses layouts, and computes what constants decide at compile time."},
      {"narrow", "Fuses, and restates narrow arithmetic with dot-product instructions and narrow lanes."},
      {"winograd", "winograd(h=4, w=4) takes a convolution by Winograd's algorithm, under math=\"fast\"."},
      {"expose", "Fuses, and leaves conditions on indices in sight for `regions`, `sweep` and `scatter`."},
      {"regions", "Cuts a stage where its conditions on indices change. Takes rows= and parallel=."},
      {"sweep", "sweep([tensor,] index=size) takes the stages through blocks in order. Takes parallel=."},
      {"recur", "Loops over the steps of recurrences. Takes steps=, wave=, strip= and parallel=."},
      {"scatter", "Adds each term to the result that its data picks. Takes parallel=."},
      {"merge", "Joins indices that are contiguous in every operand."},
      {"leaf", "Computes the first hole as it is."},
      {"complete", "Finishes every hole naively."},
      {"search", "Finishes every hole at the lowest cost."}};
  for (const auto& [name, doc] : steps) {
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
          nb::arg().none(), "Applies a chain of steps in text, or a Node.")
      .def_prop_ro("inputs", [](const Impl& self) { return tensors_of(self, core::Role::Input); })
      .def_prop_ro("outputs", [](const Impl& self) { return tensors_of(self, core::Role::Output); })
      .def_prop_ro("is_complete", &Impl::is_complete)
      .def_prop_ro("cost", &Impl::cost)
      .def_prop_ro("peak", &Impl::peak, "The most memory in use at once, by level.")
      .def_prop_ro("chain", &Impl::chain, "The steps that make this Impl with no search.")
      .def("emit", emit_as, "format"_a = "c", nb::kw_only(), "name"_a = "kernel",
           "The code as \"c\", \"h\", \"asm\" or \"ir\".")
      .def("explain", &Impl::explain, nb::call_guard<ReleasedGil>(), "A self-contained HTML page.")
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

}  // namespace kirsch::python
