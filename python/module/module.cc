// kirsch._core. The package's Python files check and document what users pass; _core.pyi lists what is here.

#include <nanobind/stl/vector.h>

#include <kirsch/program.hpp>

#include "arrays.h"
#include "bindings.h"
#include "cli/command_line.h"
#include "code/code_cache.h"
#include "errors.h"
#include "gil.h"
#include "values.h"

namespace kirsch::python {

NB_MODULE(_core, module) {
  nb::set_leak_warnings(false);  // Cached kernels outlive the module.
  import_numpy();
  bind_errors(module);
  bind_tensor(module);
  bind_impl(module);
  bind_kernel(module);
  bind_selection(module);
  bind_sizes(module);
  bind_programs(module);
  bind_torch(module);
  for (const char* name : {"Tensor", "Node", "Impl", "Kernel"})
    module.attr(name).attr("__module__") = "kirsch";
  bind_array_functions(module);
  module.def("num_threads", num_threads,
             "The threads that kernels use, unless they were compiled with `threads`.");
  module.def(
      "set_num_threads", [](nb::handle count) { set_num_threads(thread_count_from(count)); },
      nb::arg("count").none(), "Sets what `num_threads` gives. None restores the default.");
  module.def("emitted_module_count", core::emitted_module_count);
  module.def("run_command_line", [](const std::vector<nb::bytes>& words) {
    std::vector<std::string> arguments;
    for (const nb::bytes& word : words) arguments.emplace_back(word.c_str(), word.size());
    return without_gil([&] { return core::run_command_line(arguments); });
  });
  module.attr("version") = version();
}

}  // namespace kirsch::python
