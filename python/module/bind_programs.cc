#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "api/draft.h"
#include "base/interrupts.h"
#include "bindings.h"
#include "call/kernel_state.h"
#include "constants.h"
#include "values.h"

namespace kirsch::python {
namespace {

using namespace nb::literals;
using core::i64;
using core::refuse;

void make_options(Options* made, nb::handle target, nb::handle threads, nb::handle schedule, nb::handle cache,
                  double tune_seconds, nb::handle tile_sizes, nb::handle math) {
  const std::string_view sizes = text_of(tile_sizes, "`tile_sizes`");
  if (sizes != "pow2" && sizes != "all")
    refuse("`tile_sizes` is \"{}\"; it must be \"pow2\" or \"all\"", sizes);
  new (made) Options{std::string(text_of(target, "`target`")),
                     thread_count_from(threads),
                     std::string(text_of(schedule, "`schedule`")),
                     std::string(text_of(cache, "`cache`")),
                     tune_seconds,
                     sizes == "all" ? TileSizes::All : TileSizes::PowersOfTwo,
                     check_signals,
                     core::math_named(text_of(math, "`math`"))};
}

Program kir_program(nb::handle source, const nb::dict& sizes) {
  std::map<std::string, i64> values;
  for (const auto [key, value] : sizes) {
    const std::string name(text_of(key, "a size's name"));
    values[name] = integer_from(value, fmt::format("size '{}'", name));
  }
  const core::PollScope polling(check_signals);
  const std::string_view text = text_of(source, "the source");
  return without_gil([&] { return Program::kir(std::string(text), values); });
}

}  // namespace

void bind_programs(nb::module_& module) {
  nb::class_<Options>(module, "Options")
      .def("__init__", make_options, nb::arg().none(), nb::arg().none(), nb::arg().none(), nb::arg().none(),
           nb::arg(), nb::arg().none(), nb::arg().none());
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
  struct Kept {
    std::shared_ptr<const core::ConstantValue> value;
  };
  const nb::class_<Kept> kept_constant(module, "KeptConstant");
  module.def(
      "compile_taking",
      [](nb::handle source, const Options& options, const nb::dict& constants, bool unaligned_inputs,
         bool unaligned_outputs) {
        const Program program = kir_program(source, nb::dict());
        core::KeptConstants kept;
        nb::dict arrays;
        for (const auto [name, value] : constants) {
          if (nb::isinstance<Kept>(value)) {
            kept.emplace(text_of(name, "a constant's name"), nb::cast<const Kept&>(value).value);
          } else {
            arrays[name] = value;
          }
        }
        Constants taken = constants_from(arrays, program);
        arrays.clear();
        PyDict_Clear(constants.ptr());
        return without_gil([&] {
          core::Recipe recipe = core::make_recipe(core::Internals::source(program), options);
          if (unaligned_inputs) recipe.unaligned.push_back(core::Role::Input);
          if (unaligned_outputs) recipe.unaligned.push_back(core::Role::Output);
          return core::Internals::kernel(
              std::make_shared<const core::KernelState>(std::move(recipe), std::move(taken), kept));
        });
      },
      nb::arg(), nb::arg(), nb::arg(), nb::kw_only(), nb::arg("unaligned_inputs") = false,
      nb::arg("unaligned_outputs") = false,
      "Compiles with constants that nothing will change again, and empties their dict. It copies none, and "
      "frees each that is packed as soon as it is. A constant may also be one of another kernel's.");
  module.def(
      "kept_constants",
      [](const Kernel& kernel) {
        const core::ConstantSet& constants = core::Internals::state(kernel).constants();
        nb::list kept;
        for (std::size_t number = 0; number < constants.size(); ++number)
          kept.append(nb::cast(Kept{constants.keep(number)}));
        return kept;
      },
      "In the order of their declarations.");
  module.def("matmul", Matmul);
  module.def("direct_conv", DirectConv);
  module.def("reduce_sum", ReduceSum);
  module.def("compose", Compose, "parts"_a, "options"_a.none());
}

}  // namespace kirsch::python
