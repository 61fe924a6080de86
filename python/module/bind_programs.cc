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

}  // namespace kirsch::python
